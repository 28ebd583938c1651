"""Keeps each device's calibration in a small file. It never raises."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import os
import tempfile
import time
from typing import Any

Figures = dict[str, float]

_FORMAT = 2
"""Raised whenever a figure's meaning changes."""
_BUSY_FIGURES_LAST_SECONDS = 600.0
# A notebook's every fit is a run, and on a busy machine each would calibrate again.
_unsaved: dict[str, tuple[float, Figures]] = {}


class CalibrationCache:
    def __init__(self, folder: str, identity: dict[str, Any]) -> None:
        self._identity = {"format": _FORMAT, **identity}
        digest = hashlib.sha256(json.dumps(self._identity, sort_keys=True).encode()).hexdigest()
        self._folder = folder
        self._path = os.path.join(folder, f"{digest[:16]}.json")

    def saved(self) -> Figures:
        try:
            with open(self._path, encoding="utf-8") as file:
                figures = json.load(file)["figures"]
            return {name: value for name, value in figures.items() if _is_figure(value)}
        except Exception:
            return {}

    def save(self, figures: Figures) -> None:
        content = {"device": self._identity, "figures": {**self.saved(), **figures}}
        with contextlib.suppress(OSError, ValueError):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(suffix=".draft", dir=self._folder)
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    json.dump(content, file, indent=1)
                os.replace(draft, self._path)
            except OSError:
                os.remove(draft)

    def held(self) -> Figures:
        """What this process lately measured on a busy machine."""
        since, figures = _unsaved.get(self._path, (-math.inf, {}))
        return figures if time.monotonic() - since < _BUSY_FIGURES_LAST_SECONDS else {}

    def hold(self, figures: Figures) -> None:
        _unsaved[self._path] = time.monotonic(), {**self.held(), **figures}


def _is_figure(value: Any) -> bool:
    return isinstance(value, float) and 0 < value < math.inf
