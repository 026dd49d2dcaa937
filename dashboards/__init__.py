"""Showing runs: Grafana dashboards and the HTML report."""
