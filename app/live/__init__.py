"""News of changes, for the open event streams of this server and of the others."""
