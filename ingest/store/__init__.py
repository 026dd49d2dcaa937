"""The store: an immutable record of files, and the DuckDB catalog derived from it."""
