"""Judging without a history: two sets of runs, or two variants of a benchmark."""
