"""Judging runs: detection, evidence, findings, notifiers and the Prometheus exporter."""

from kernelwatch.monitors.detector import Change, scan

__all__ = ["Change", "scan"]
