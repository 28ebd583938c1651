"""The data folder, for the settings and for code that must do without them."""

from __future__ import annotations

import os
from pathlib import Path

from fitscope.errors import FitscopeError

DEFAULT_HOME = Path("~/.fitscope")
OUTBOX, KEPT, CALIBRATION = "outbox", "kept", "calibration"


def find_home() -> Path:
    return Path(os.environ.get("FITSCOPE_HOME") or DEFAULT_HOME).expanduser().absolute()


def make_folder_in(home: Path, *parts: str) -> Path:
    """Only its owner may enter it. A data folder that exists may be shared, and keeps its mode."""
    folder = home.joinpath(*parts)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.joinpath(*parts[:1]).mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FitscopeError(
            f"Cannot use the data folder {folder}: {error.strerror}. "
            "Set FITSCOPE_HOME to a folder that you can write to."
        ) from error
    return folder
