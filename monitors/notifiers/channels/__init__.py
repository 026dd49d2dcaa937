"""Where alerts can go: Slack, email and webhooks."""
