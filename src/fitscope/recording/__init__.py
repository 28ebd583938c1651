"""A run's ordered events, and their way from a journal on disk to the server."""
