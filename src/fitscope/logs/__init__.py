"""Reads pasted console output into the same events as any run. `reader.read_log` is the way in."""
