"""Telling people: messages, the channels that carry them, and the outbox between the two."""
