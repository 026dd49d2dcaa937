"""Runs that have been read, in one file, for a store on another machine."""
