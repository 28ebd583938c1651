"""Options that several commands share, so that they read the same in each."""

from pathlib import Path
from typing import Annotated

import typer

from fitscope.errors import FitscopeError

Python = Annotated[
    str | None,
    typer.Option(
        metavar="PATH",
        help="Run scripts with this interpreter or environment. It needs nothing installed.",
    ),
]
JsonFile = Annotated[
    Path | None,
    typer.Option("--json", metavar="FILE", help="Write what the API would return. - is stdout."),
]
Identifier = Annotated[str, typer.Argument(metavar="ID", help="Of a job or a run.")]


def check_writable(path: Path | None) -> None:
    """Before the work, so that a typing error does not cost its result."""
    if path is not None and (path.is_dir() or not path.absolute().parent.is_dir()):
        problem = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise FitscopeError(f"Cannot write {path}: {problem}.")


def write_text(path: Path | None, text: str) -> None:
    """To standard output without a path, or with `-`."""
    text = text if text.endswith("\n") else f"{text}\n"
    if path is None or str(path) == "-":
        print(text, end="", flush=True)
        return
    try:
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise FitscopeError(f"Cannot write {path}: {error.strerror}.") from None
