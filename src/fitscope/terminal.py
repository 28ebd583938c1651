"""Makes text safe to print, and wraps it, the same way in every report."""

import re
import textwrap

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_WIDTH = 100


def plain(text: str) -> str:
    """Users' text on one line, with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", text)


def wrap(text: str, indent: str = "", *, first: str | None = None) -> list[str]:
    """Paths and flags stay whole. `first` starts the first line, in place of the indent."""
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent if first is None else first,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
