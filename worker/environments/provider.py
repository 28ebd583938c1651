"""Chooses a run's environment, and has it built if this machine does not have it yet."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from fitscope import folders, units
from fitscope.journal.observer import Observer
from fitscope.recording.protocol import Assignment
from fitscope.settings import Settings
from fitscope.worker.confinement.confiner import Confiner
from fitscope.worker.environments import builder, index_settings, named
from fitscope.worker.environments.building import run_builder
from fitscope.worker.environments.cache import Cache, Entry
from fitscope.worker.environments.requirements import Requirements, find_requirements
from fitscope.worker.environments.workers_python import WorkersPython, describe_python
from fitscope.worker.files.staging import Staged
from fitscope.worker.process.launcher import JobEnvironment, Launcher
from fitscope.workloads.faults import SetupError
from fitscope.workloads.worker_places import WORKERS_OWN


class Provider:
    def __init__(
        self,
        settings: Settings,
        confiner: Confiner,
        assignment: Assignment,
        observer: Observer,
        check_in: Callable[[], None],
    ) -> None:
        """`check_in` is called throughout long work, and ends it by raising."""
        self._settings, self._confiner, self._assignment = settings, confiner, assignment
        self._observer, self._check_in = observer, check_in
        # A build runs its submitter's code, so only they may use what it made or downloaded.
        self._scope = "admins" if assignment.by_admin else _digest(assignment.owner)
        self._is_building = False

    def provide(
        self, staged: Staged, workers_python: str, scratch: Path, held: ExitStack
    ) -> JobEnvironment | None:
        """None is the worker's own. It lasts until `held` closes. Raises SetupError or OSError."""
        if (name := self._assignment.environment) == WORKERS_OWN:
            return None
        if name:
            hidden = self._confiner.hidden(by_admin=self._assignment.by_admin)
            return JobEnvironment(named.find_python(name, hidden))
        root, entry = staged.folder.resolve(), staged.script.resolve()
        if not (self._assignment.kind == "project" and (needs := find_requirements(root, entry))):
            return None
        kept = self._settings.make_folder("environments").resolve()
        cache = Cache(kept, self._settings.environments_gigabytes * 10**9, held)
        content = self._find_or_build(cache, needs, describe_python(workers_python)).content
        if not os.path.lexists(content / builder.ENVIRONMENT):
            return None
        variables = {builder.PATH_VARIABLE: os.pathsep.join(_own_paths(needs, scratch))}
        python = content / builder.ENVIRONMENT / "bin/python"
        return JobEnvironment(python, variables, built_in=content)

    def _find_or_build(self, cache: Cache, needs: Requirements, python: WorkersPython) -> Entry:
        key = _digest(self._scope, needs.digest, asdict(python), python.list_packages())
        began, is_reused = time.monotonic(), False

        def wait() -> None:
            self._announce(needs, "Another run is building it. This one waits.")
            self._show(b"")

        try:
            if not (entry := cache.find(key)):
                with cache.turn_to_build(key, wait):
                    if not (entry := cache.find(key)):
                        return self._build(cache, key, needs, python)
            is_reused = True
            return entry
        finally:
            self._observer.flush_console()
            seconds = time.monotonic() - began
            self._observer.write("build", source=needs.source, seconds=seconds, reused=is_reused)

    def _build(self, cache: Cache, key: str, needs: Requirements, python: WorkersPython) -> Entry:
        self._announce(needs)
        began, plan = time.monotonic(), _plan(needs, python)
        for text in needs.texts.values():
            self._observer.secrets.learn_text(text)
        cache.tidy()
        entry = cache.add(key)
        (entry.content / builder.PLAN_FILE).write_text(json.dumps(asdict(plan)), encoding="utf-8")
        try:
            with cache.downloads(self._scope) as downloads:
                self._run_confined(entry.content, downloads, needs.root)
        except SetupError as error:
            folders.remove(entry.content)
            raise SetupError(
                f"The environment could not be built from {needs.source}. "
                f"{str(error).rstrip('.')}. To run without building, give the job the environment "
                f"“{WORKERS_OWN}”."
            ) from None
        entry.seal()
        cache.tidy()
        self._say(f"The environment is ready, after {units.duration(time.monotonic() - began)}.\n")
        return entry

    def _run_confined(self, folder: Path, downloads: Path, project: Path) -> None:
        by_admin, passed = self._assignment.by_admin, self._settings.pass_variables
        variables = index_settings.for_build(folder, downloads, passed, by_admin=by_admin)
        log = self._settings.make_folder("logs") / "build.log"
        with (
            self._confiner.build(folder, downloads, project, by_admin=by_admin) as rules,
            closing(Launcher(None, log, sys.executable, variables)) as launcher,
        ):
            launcher.confine(rules, variables)
            run_builder(launcher, folder, self._show)

    def _announce(self, needs: Requirements, *more: str) -> None:
        if not self._is_building:
            self._is_building = True
            self._observer.write("build", source=needs.source)
            self._say(" ".join([f"Building the environment from {needs.source}.", *more]))

    def _say(self, line: str) -> None:
        self._observer.console.feed(f"{line}\n".encode(errors="replace"))

    def _show(self, output: bytes) -> None:
        self._observer.console.feed(output)
        self._observer.tick()
        self._check_in()


def _plan(needs: Requirements, python: WorkersPython) -> builder.Plan:
    other = python.other_that_suits(needs.python)
    return builder.Plan(
        project=str(needs.root),
        folder=str(needs.folder.relative_to(needs.root)),
        texts=needs.texts,
        arguments=needs.arguments,
        is_locked=needs.is_locked,
        own_names=[each.name for each in needs.own_packages if each.name],
        has_own_packages=bool(needs.own_packages),
        python=other or python.path,
        package_folders=list(python.package_folders),
        is_workers_python=other is None,
    )


def _own_paths(needs: Requirements, scratch: Path) -> list[str]:
    """As after `pip install -e`, with the version that such a package often asks itself for."""
    paths = []
    for folder, name, version in needs.own_packages:
        paths += [folder / "src", folder]
        if name:
            paths.append(builder.write_metadata(scratch / "installed", name, version).parent)
    return [os.path.realpath(each) for each in dict.fromkeys(paths) if each.is_dir()]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
