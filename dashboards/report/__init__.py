"""The report: one HTML file that needs nothing else."""

from kernelwatch.dashboards.report.page import html_report

__all__ = ["html_report"]
