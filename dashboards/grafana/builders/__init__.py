"""The source of the packaged dashboards. For development only: it needs grafana-foundation-sdk."""
