"""Reads pasted console output into the same events as any run. `reader.read_log` is the way in."""

# Before Python 3.11.5, `(...)*+` keeps what a failed turn has matched. `(?>(...)*)` does not.
