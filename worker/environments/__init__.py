"""Gives a run its job's environment: one that is on the worker, or one built for its project.

`provider.py` chooses. `requirements.py` reads what a project asks for, and `cache.py` keeps what
was built. `building.py` supervises `builder.py`, which runs uv in a confined process.
"""
