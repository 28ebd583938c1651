"""Fills the templates, for the server's pages and for reports, which need no server."""
