"""Grafana dashboards, and findings as annotations."""
