"""Notes which of the user's modules and configs a script has read by the time that it trains."""

from __future__ import annotations

import os
from itertools import islice
from typing import Any

from fitscope.probe.launch.file_hooks import when_opening
from fitscope.probe.launch.stand_ins import ROOT_VARIABLE
from fitscope.probe.lines.user_files import CONFIG_SUFFIXES, ImportedModules, is_users_config
from fitscope.probe.overrides.override import Loop, Override
from fitscope.probe.overrides.script_tree import ScriptTree
from fitscope.probe.training.fit_call import FitCall

_MOST_CONFIGS = 40
"""Of each suffix, since a data set can have a JSON file for each sample."""
_MOST_MODULES = 500


class FilesRead(Override[str]):
    """Its value is the script's path. Only names are recorded, since a config can hold secrets."""

    name = "files_read"
    label = "list of files"

    def before_script(self, source: ScriptTree) -> None:
        self._copy_root = os.environ.get(ROOT_VARIABLE, "")
        self._folder = os.path.dirname(self._real(self.value))
        self._opened: dict[str, dict[str, None]] = {suffix: {} for suffix in CONFIG_SUFFIXES}
        self._written: set[str] = set()
        self._modules = ImportedModules()
        self._reported: list[dict[str, str]] | None = None
        when_opening(self._note)

    def before_fit(self, call: FitCall, keras: Any) -> None:
        self._report()

    def verify_loop(self, loop: Loop) -> None:
        self._report()

    def _note(self, path: str, is_only_read: bool) -> None:
        opened = self._opened.get(path[path.rfind(".") :].lower())
        if opened is None or len(opened) >= _MOST_CONFIGS:
            return
        real = self._real(path)
        if not is_only_read:
            self._written.add(real)
        elif real not in self._written and is_users_config(real, self._folder):
            opened[real] = None

    def _report(self) -> None:
        modules = [
            {"path": self._relative(self._real(path)), "module": module, "name": name}
            for module, path, name in islice(self._modules, _MOST_MODULES)
        ]
        configs = [path for opened in self._opened.values() for path in opened]
        files = [*modules, *({"path": self._relative(path)} for path in configs)]
        if files != self._reported:
            self._reported = files
            self.reporter.write("evidence", files_read=files)

    def _real(self, path: str) -> str:
        return os.path.realpath(path).removeprefix(self._copy_root)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._folder)
