"""The error that carries a message meant for the user."""


class FitscopeError(Exception):
    """Names a cause and, where there is one, the way out. Commands print it with no traceback."""
