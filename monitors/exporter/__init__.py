"""Prometheus metrics, in base units, with labels that stay the same from run to run."""
