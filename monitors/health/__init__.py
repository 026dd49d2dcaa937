"""Whether the monitoring itself still works."""
