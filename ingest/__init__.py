"""Getting runs in: runners, profilers, readers, kernel identity and the store."""
