"""Judging runs: detection, evidence, findings, notifiers and the Prometheus exporter."""
