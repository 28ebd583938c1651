"""Keeps the small config files that a script reads, as they are when it opens them."""

from __future__ import annotations

import codecs
import os
import re
import sys
from typing import Any

from fitscope.probe.launch.stand_ins import ROOT_VARIABLE
from fitscope.probe.lines.user_files import CONFIG_SUFFIXES, is_users_config
from fitscope.probe.reporting.reporter import Reporter

LARGEST_BYTES = 32_000
MOST_FILES = 20
_MOST_CONSIDERED = 1000
"""A data set can have a JSON file for each sample."""
_OF_SETTINGS = re.compile(
    r"(conf|cfg|config(uration)?|param(eter)?|setting|option|args|experiment)s?(?![a-z])",
    re.IGNORECASE,
)
_OF_SECRETS = re.compile(
    r"secret|credential|creds|passw|service.?account|kaggle\.json|(?<![a-z])(tokens?|keys?|auth)(?![a-z])",
    re.IGNORECASE,
)


class ConfigWatch:
    """An audit hook, since a wrapper around `open` would show in the script's tracebacks."""

    def __init__(self, reporter: Reporter, script: str | None, arguments: list[str]) -> None:
        self._reporter = reporter
        self._folder = os.path.dirname(_real(script)) if script else os.getcwd()
        self._named = {os.path.basename(each.rpartition("=")[2]) for each in arguments}
        self._considered: set[str] = set()
        self._kept = 0
        sys.addaudithook(self._hear)

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event != "open" or self._kept >= MOST_FILES or len(self._considered) > _MOST_CONSIDERED:
            return
        try:
            file, _, flags = details
            if (path := os.fsdecode(file)).lower().endswith(CONFIG_SUFFIXES):
                self._consider(path, is_only_read=flags & os.O_ACCMODE == os.O_RDONLY)
        except Exception:  # It would be raised from the script's own `open`.
            return

    def _consider(self, path: str, *, is_only_read: bool) -> None:
        if (real := _real(path)) in self._considered:
            return
        self._considered.add(real)  # before it is opened here, which is heard too
        name = os.path.relpath(real, self._folder).replace(os.sep, "/")
        if is_only_read and self._is_config(real, name) and os.path.getsize(path) <= LARGEST_BYTES:
            with open(path, "rb") as file:
                content = file.read(LARGEST_BYTES)
            is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
            self._kept += 1
            self._reporter.write("config", file=name, text=text.replace("\r\n", "\n"))

    def _is_config(self, path: str, name: str) -> bool:
        base = os.path.basename(name)
        if _OF_SECRETS.search(name) or not is_users_config(path, self._folder):
            return False
        # JSON is as often data, which may be private, so its name must say otherwise.
        is_json, near = base.lower().endswith(".json"), "/".join(name.split("/")[-2:])
        return not is_json or bool(_OF_SETTINGS.search(near)) or base in self._named


def _real(path: str) -> str:
    return os.path.realpath(path).removeprefix(os.environ.get(ROOT_VARIABLE, ""))
