"""Runs that are read on one machine, and stored or judged on another."""
