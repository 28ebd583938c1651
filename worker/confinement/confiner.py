"""Finds how this machine can confine runs, and draws up the rules of each."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fitscope.errors import FitscopeError
from fitscope.recording.protocol import Assignment
from fitscope.settings import Settings
from fitscope.worker.confinement import caches, environment_variables
from fitscope.worker.confinement.rules import KERNEL_FOLDERS, Method, Rules, is_within
from fitscope.worker.confinement.self_test import find_fault
from fitscope.worker.confinement.temp_folders import new_temp_folder
from fitscope.worker.files.staging import Staged, source_of
from fitscope.worker.process.launcher import Launcher
from fitscope.workloads.faults import UnusableError

_TITLES = {"overlay": "An overlay", "landlock": "Landlock", "seatbelt": "The macOS sandbox"}
_CREDENTIALS = """
    .fitscope .ssh .gnupg .aws .azure .config/gcloud .config/gh .kube .docker .kaggle .netrc .pgpass
    .git-credentials .cache/huggingface/token .cache/huggingface/stored_tokens .env
    .profile .bash_profile .bashrc .bash_history .zshenv .zshrc .zsh_history
    .pypirc .pip .config/pip .config/uv .local/share/uv/credentials
"""
_QUOTED = re.compile(r"""["']([^"'\n\0{}*]{1,300})["'{*]""")
_MOST_NAMED = 2000


class Confiner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = settings.make_folder().resolve()
        # An overlay cannot write to NFS, where a cluster has its home folders.
        temporary = Path(tempfile.gettempdir(), f"fitscope-{os.geteuid()}").resolve()
        self._bases = [self._home / "confined", temporary]
        self._faults: dict[Method, str] = {}
        self.method, self._base = self._find_method()

    @property
    def why_admins_only(self) -> str | None:
        """None where it can keep a submitter's script from the server's data, or need not."""
        if self._settings.confinement == "off" or self.method == "overlay":
            return None
        if self.method == "seatbelt":
            return "The macOS sandbox is not known to hide the server's environment."
        if self.method == "none":
            return self._obstacles
        if sockets := [each for each in _ways_out() if os.access(each, os.W_OK)]:
            return f"Landlock cannot keep it from starting a program through {sockets[0]}."
        return None

    @property
    def _obstacles(self) -> str:
        return " ".join(f"{_TITLES[method]}: {fault}." for method, fault in self._faults.items())

    def calibration_folder(self, *, by_admin: bool) -> str:
        """Submitters have their own, or a script could write the figures for an admin's run."""
        if not (usual := self._settings.calibration_folder):
            return ""
        above = () if by_admin else ("caches",)
        return os.path.realpath(self._settings.make_folder(*above, Path(usual).name))

    def require_for_trials(self, command: str = "") -> None:
        if self.method == "none" and self._settings.confinement != "off":
            raise FitscopeError(
                "No trial was started, because nothing on this machine can keep it from changing "
                f"your files. {self._obstacles} To accept that the script may overwrite and delete "
                f"them, {command or 'add'} --unconfined."
            )

    @contextmanager
    def local_trial(self, launcher: Launcher, staged: Staged, kept: list[Path]) -> Iterator[None]:
        with new_temp_folder(self._base) as temp_folder:
            launcher.confine(self._rules(staged, temp_folder, kept, trial=True, by_admin=True))
            yield

    @contextmanager
    def queued_run(
        self, launcher: Launcher, staged: Staged, kept: list[Path], assignment: Assignment
    ) -> Iterator[None]:
        """Raises UnusableError for a run that may not start here."""
        trial, by_admin = assignment.trial, assignment.by_admin
        self._admit(staged, kept, trial=trial, by_admin=by_admin)
        environment = None
        if not by_admin:
            own_caches = caches.for_submitters(self._settings.make_folder("caches").resolve())
            environment = environment_variables.for_submitters(
                os.environ, self._settings.pass_variables
            )
            environment |= own_caches
            kept = [*kept, *map(Path, own_caches.values())]
            kept += [] if trial else self._settings.writable_folders
        with new_temp_folder(self._base) as temp_folder:
            rules = self._rules(staged, temp_folder, kept, trial=trial, by_admin=by_admin)
            # An admin may keep a script in the data folder, as the image's working folder invites.
            lives_there = is_within(rules.folder, [str(self._home)]) and _is_in_place(staged, kept)
            if not (by_admin and lives_there):
                rules.hidden.extend(self.hidden(by_admin=by_admin))
            is_free = not trial and self._leaves_free(by_admin=by_admin)
            launcher.confine(None if is_free else rules, environment)
            yield

    @contextmanager
    def build(
        self, folder: Path, downloads: Path, project: Path, *, by_admin: bool
    ) -> Iterator[Rules | None]:
        """For building an environment in `folder`, which can run the submitter's code."""
        self._admit_owner(by_admin=by_admin)
        with new_temp_folder(self._base) as temp_folder:
            rules = Rules(
                self.method,
                str(temp_folder),
                str(folder / "build"),
                str(folder),
                "kept" if by_admin else "refused",
                kept=_real([folder, downloads]),
                hidden=self.hidden(by_admin=by_admin),
                readable=_real([project]),
            )
            yield None if self._leaves_free(by_admin=by_admin) else rules

    def _leaves_free(self, *, by_admin: bool) -> bool:
        """Only an overlay can hide a folder and leave every other write as it was."""
        return self.method == "none" or (by_admin and self.method != "overlay")

    def _admit_owner(self, *, by_admin: bool) -> None:
        if not by_admin and (reason := self.why_admins_only):
            raise UnusableError(f"This worker takes only admins' jobs. {reason}")

    def _admit(self, staged: Staged, kept: list[Path], *, trial: bool, by_admin: bool) -> None:
        writable = [*kept, *self._settings.writable_folders]
        self._admit_owner(by_admin=by_admin)
        if trial:
            try:
                self.require_for_trials("start the worker with")
            except FitscopeError as error:
                raise UnusableError(str(error)) from None
        elif not (by_admin or self.method == "none") and _is_in_place(staged, writable):
            raise UnusableError(
                f"The script could not save anything in {staged.folder}, so it was not started. "
                "Upload it, or have the worker's owner name that folder in "
                "FITSCOPE_WRITABLE_FOLDERS."
            )

    def _rules(
        self, staged: Staged, temp_folder: Path, kept: list[Path], *, trial: bool, by_admin: bool
    ) -> Rules:
        script, folder = (
            staged.script.parent.resolve() / staged.script.name,
            staged.folder.resolve(),
        )
        source = ""
        with suppress(OSError):
            source = source_of(script, staged.notebook).decode(errors="replace")
        places = _real(kept)
        if calibration := self.calibration_folder(by_admin=by_admin):
            places.append(calibration)
        if by_admin:  # KERAS_HOME=. makes no cache of a project, or of a home folder.
            guarded = _real([folder, script, Path(os.path.expanduser("~")), self._home])
            usual = caches.usual(source if trial else "")
            usual = [each for each in usual if trial or is_within(each, [str(self._home)])]
            places += [each for each in usual if not any(is_within(g, [each]) for g in guarded)]
        given = [*staged.args, *map(str, staged.overrides.constants.values())]
        words = [*(each.rpartition("=")[2] for each in given), *_QUOTED.findall(source)]
        built_in = staged.environment and staged.environment.built_in
        return Rules(
            self.method,
            str(temp_folder),
            str(script),
            str(folder),
            "discarded" if trial else "kept" if by_admin else "refused",
            kept=places,
            readable=_real([built_in] if built_in else []),
            named=_paths_among([*filter(None, [staged.data_folder]), *words], folder),
        )

    def hidden(self, *, by_admin: bool) -> list[str]:
        paths = [self._home, *self._bases, *self._settings.hidden_paths]
        if not by_admin:
            paths += [Path(os.path.expanduser("~"), name) for name in _CREDENTIALS.split()]
            paths += _ways_out()
        return _real(paths)

    def _find_method(self) -> tuple[Method, Path]:
        choice = self._settings.confinement
        methods: list[Method] = (
            ["seatbelt"] if sys.platform == "darwin" else ["overlay", "landlock"]
        )
        for method in {"auto": methods, "landlock": methods[-1:], "off": []}[choice]:
            for base in self._bases if method == "overlay" else self._bases[:1]:
                try:
                    with new_temp_folder(base) as temp_folder:
                        fault = find_fault(method, temp_folder)
                except OSError as error:
                    fault = error.strerror or str(error)
                if fault is None:
                    return method, base
                self._faults.setdefault(method, fault)
        return "none", self._bases[0]


def _ways_out() -> list[Path]:
    """Sockets that start a program outside the confinement, for whoever may connect."""
    session = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}")
    of_the_user = ("bus", "systemd/private", "docker.sock", "podman/podman.sock")
    tmux = Path(f"/tmp/tmux-{os.geteuid()}/default")
    return [*(session / name for name in of_the_user), Path("/run/docker.sock"), tmux]


def _is_in_place(staged: Staged, kept: Sequence[Path]) -> bool:
    return not is_within(os.path.realpath(staged.folder), _real(kept))


def _real(paths: Sequence[Path]) -> list[str]:
    return [os.path.realpath(each) for each in paths]


def _paths_among(words: list[str], folder: Path) -> list[str]:
    """Of each word that may be a path, as much as exists. `/` and `..` alone say too little."""
    found: dict[str, None] = {}
    for word in words[:_MOST_NAMED]:
        with suppress(OSError, ValueError):
            path = Path(os.path.realpath(folder / os.path.expanduser(word)))
            existing = next(each for each in (path, *path.parents) if os.path.exists(each))
            if not folder.is_relative_to(existing) and not is_within(str(existing), KERNEL_FOLDERS):
                found[str(existing)] = None
    return list(found)
