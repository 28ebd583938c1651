"""Builds one environment with uv, in its working folder. It runs in a confined process.

The worker's own packages serve wherever they all can, so that a project which adds one small
package downloads only that. To uv they are shown as installed, by copies of their metadata. If uv
replaces any, the rest may not work with the new version, so the environment then uses none.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

PLAN_FILE, ENVIRONMENT = "plan.json", "venv"
PATH_VARIABLE = "FITSCOPE_PROJECT_PATH"
"""Where a run's copy of the project has its own packages."""

_ADD_PROJECT = (
    f"import os, sys; sys.path += filter(None, os.getenv({PATH_VARIABLE!r}, '').split(os.pathsep))"
)
_FITSCOPE = ("fitscope", "fitscope-skinny")
_BACKENDS = ("tensorflow", "jax", "torch")
# How the name of a package of GPU libraries starts, and the requirement that brings it.
_FOR_GPUS = {
    "tensorflow": ("nvidia-cudnn", "tensorflow[and-cuda]"),
    "jax": ("jax-cuda", "jax[cuda12]"),
}


@dataclass(frozen=True)
class Plan:
    project: str
    folder: str
    """Where in the project uv runs."""
    texts: dict[str, str]
    arguments: list[str]
    is_locked: bool
    own_names: list[str]
    has_own_packages: bool
    python: str
    package_folders: list[str]
    """Of the worker's own packages."""
    is_workers_python: bool


class _Build:
    def __init__(self, plan: Plan, place: Path) -> None:
        self._plan, self._environment, self._scratch = plan, place / ENVIRONMENT, place / "scratch"
        self._workers = _by_name(plan.package_folders)
        self._arguments = ["--python", str(self._environment), *plan.arguments]

    def run(self) -> None:
        plan = self._plan
        self._copy_project()
        self._uv("venv", "--quiet", "--no-project", "--python", plan.python, str(self._environment))
        packages = next(self._environment.glob("lib/*/site-packages"))
        if plan.is_locked:
            self._keep_to_the_lock()
        lent = self._workers if plan.is_workers_python else {}
        stubs = [_write_stub(packages, name, each) for name, each in lent.items()]
        self._install(packages)
        is_on_top = bool(stubs) and all(stub.exists() for stub in stubs)
        for stub in filter(Path.exists, stubs):
            shutil.rmtree(stub.parent)
        if stubs and not is_on_top:
            print("Those versions differ from the worker's, so none of its packages will be used.")
            self._install(packages)
        lines = [f"import site; site.addsitedir({each!a})" for each in plan.package_folders]
        # The project first, since the worker may have an older copy of its package.
        paths = [_ADD_PROJECT, *(lines if is_on_top else [])]
        (packages / "~fitscope.pth").write_text("\n".join(paths))
        if is_on_top and not (_by_name([str(packages)]) or plan.has_own_packages):
            print("The worker's own environment has all of them.")
            shutil.rmtree(self._environment)
        shutil.rmtree(self._scratch)

    def _copy_project(self) -> None:
        """A package's build writes beside its source."""
        copy = shutil.copytree(self._plan.project, self._scratch / "project", symlinks=True)
        for name, text in self._plan.texts.items():
            (copy / name).write_text(text, encoding="utf-8")
        os.chdir(copy / self._plan.folder)
        # A run imports these from its own folder and from the worker, never from an index.
        excluded = self._scratch / "excluded.txt"
        excluded.write_text("\n".join([*_FITSCOPE, *self._plan.own_names]), encoding="utf-8")
        self._arguments += ["--excludes", os.path.relpath(excluded)]  # Older uv splits at spaces.

    def _keep_to_the_lock(self) -> None:
        pins = os.path.relpath(self._scratch / "locked.txt")
        self._uv("export", "--quiet", "--frozen", "--no-hashes", "--no-emit-local", "-o", pins)
        self._arguments += ["--constraints", pins]

    def _install(self, packages: Path) -> None:
        # Copies, so that a change to one environment cannot reach uv's cache and the next one.
        # Compiled now, since a run cannot write here, and would pay for it at every import.
        command = ["pip", "install", "--link-mode=copy", "--compile-bytecode", "--no-editable"]
        self._uv(*command, *self._arguments)
        if lacking := self._what_training_lacks(_by_name([str(packages)])):
            print(f"Adding what training needs and the project does not name: {', '.join(lacking)}")
            self._uv(*command, *self._arguments, *lacking)

    def _what_training_lacks(self, installed: dict[str, Distribution]) -> list[str]:
        lacking = [] if "keras" in installed else ["keras"]
        if not _backends_among(installed):
            usual = [os.getenv("KERAS_BACKEND"), *_backends_among(self._workers), _BACKENDS[0]]
            lacking += [name for name in usual if name in _BACKENDS][:1]
        for name, (start, requirement) in _FOR_GPUS.items():
            is_wanted = name in lacking or (name in installed and not _is_stub(installed[name]))
            if is_wanted and _has(self._workers, start) and not _has(installed, start):
                lacking.append(requirement)
        return lacking

    def _uv(self, *words: str) -> None:
        if code := subprocess.run([find_uv_bin(), *words], check=False).returncode:
            sys.exit(abs(code))


def _by_name(folders: list[str]) -> dict[str, Distribution]:
    """Of two with one name, the one that is imported."""
    found = reversed(list(distributions(path=folders)))
    return {canonicalize_name(each.name): each for each in found if "Name" in each.metadata}


def _backends_among(names: Iterable[str]) -> list[str]:
    kinds = r"(-(cpu|gpu|macos|intel|aarch64|rocm))?"
    return [each for each in _BACKENDS if any(re.fullmatch(each + kinds, name) for name in names)]


def _has(names: Iterable[str], start: str) -> bool:
    return any(name.startswith(start) for name in names)


def _is_stub(package: Distribution) -> bool:
    return package.read_text("LENT") is not None


def _write_stub(packages: Path, name: str, package: Distribution) -> Path:
    """Returns a file of it, which goes if uv replaces the package."""
    extras = package.metadata.get_all("Provides-Extra") or []
    stub = write_metadata(packages, name, package.version, package.requires or [], extras)
    files = {"LENT": "", "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}
    files["RECORD"] = "".join(f"{stub.name}/{each},,\n" for each in (*files, "METADATA", "RECORD"))
    for file, text in files.items():
        (stub / file).write_text(text, encoding="utf-8")
    return stub / "LENT"


def write_metadata(
    parent: Path, name: str, version: str, requires: Iterable[str] = (), extras: Iterable[str] = ()
) -> Path:
    """The least by which a package counts as installed."""
    stem = "-".join(re.sub(r"[^\w.+!]", "_", each)[:100] for each in (name, version))
    (folder := parent / f"{stem}.dist-info").mkdir(parents=True, exist_ok=True)
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {each}" for each in requires]
    lines += [f"Provides-Extra: {each}" for each in extras]
    (folder / "METADATA").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


if __name__ == "__main__":
    _plan = Plan(**json.loads(Path(PLAN_FILE).read_bytes()))
    os.remove(PLAN_FILE)
    _Build(_plan, Path.cwd()).run()
