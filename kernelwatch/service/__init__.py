"""Kernelwatch left running: as a daemon, or a little at a time from cron."""
