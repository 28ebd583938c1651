"""The SQL store. Nothing outside `app` touches it."""
