"""Keeping the monitors' tables up to date with the record."""
