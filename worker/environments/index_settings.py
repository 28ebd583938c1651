"""The variables of a build, which tell uv where the worker's packages come from."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fitscope.worker.confinement.environment_variables import for_submitters, is_secret, matches

_LOGIN = re.compile(r"(?<=://)[^/\s\"']+@")
# Each would have uv install somewhere else, or use another Python.
_MISLEADING = ("UV_SYSTEM_PYTHON", "UV_PYTHON", "UV_PROJECT", "UV_WORKING_DIR")


def for_build(
    folder: Path, downloads: Path, named: Sequence[str], *, by_admin: bool
) -> dict[str, str]:
    """`named` are the variables that the worker's owner passes to everyone's jobs."""
    given = dict(os.environ) if by_admin else _without_logins(folder / "scratch/settings", named)
    return {name: value for name, value in given.items() if name not in _MISLEADING} | {
        "UV_CACHE_DIR": str(downloads / "uv"),
        "XDG_CACHE_HOME": str(downloads),
        "UV_PYTHON_INSTALL_DIR": str(folder / "python"),
        "UV_NO_WRAP": "1",
        "NO_COLOR": "1",
    }


def _without_logins(settings_home: Path, named: Sequence[str]) -> dict[str, str]:
    """A private index stays named, so that uv never takes a stranger's package of the same name."""
    indexes = {
        name: public
        for name, value in os.environ.items()
        if matches(name, ["UV_*"]) and not is_secret(name, public := _LOGIN.sub("", value))
    }
    usual = Path(os.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "uv/uv.toml")
    (copy := settings_home / "uv/uv.toml").parent.mkdir(parents=True)
    with suppress(FileNotFoundError, PermissionError):
        text = Path(os.getenv("UV_CONFIG_FILE") or usual).read_text(encoding="utf-8")
        copy.write_text(_LOGIN.sub("", text), encoding="utf-8")
    if "UV_CONFIG_FILE" in indexes:
        indexes["UV_CONFIG_FILE"] = str(copy)
    return indexes | {"XDG_CONFIG_HOME": str(settings_home)} | for_submitters(os.environ, named)
