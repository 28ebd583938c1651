"""Plotly figures, built once for the pages and the API.

They are plain dicts in Plotly's schema, which `plotly.graph_objects.Figure` accepts: its own
objects take tens of milliseconds to validate, so the tests do that instead.
"""
