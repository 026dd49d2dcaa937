"""Findings: what they hold, how they are built, and what people and bisections have said of them."""
