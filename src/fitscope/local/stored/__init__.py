"""Reads the runs that wait in the outbox, for `list`, `show` and `export` with no server."""
