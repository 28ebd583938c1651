"""Watches a running process until it exits or the user has seen enough, and records a run."""

import os
import pwd
import sys
import time
from collections.abc import Callable
from typing import Any

from fitscope import units
from fitscope.errors import FitscopeError
from fitscope.hardware.gpu_processes import in_host_pid_namespace
from fitscope.local.attach import spy
from fitscope.local.attach.account import Account
from fitscope.local.attach.origin import describe_start
from fitscope.local.attach.refusals import explain_refusal
from fitscope.local.attach.stillness import Stillness
from fitscope.local.attach.target import Target
from fitscope.local.delivery.folder import LocalFolder
from fitscope.local.recorder import Recorder, Result
from fitscope.probe.launch.environment import RECORDED_VARIABLES
from fitscope.probe.lines.sources import Sources
from fitscope.processes import stop_on_signals
from fitscope.recording.labels import Labels
from fitscope.recording.log_evidence import DEVICE_KEY
from fitscope.settings import load_settings

# A young run is sampled often and shown soon. An old one has samples enough, and must cost little.
_SHORTEST_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS = 2, 30
_WINDOW_SHARE_OF_AGE = 0.1
_LOWEST_RATE, _HIGHEST_RATE = 10, 100
_SAMPLES_FOR_ITS_AGE = 2000
_MOST_FAILURES = 5
_LINES_WITH_TEXT = 60


def attach(pid: int, seconds: float | None, labels: Labels, say: Callable[[str], None]) -> Result:
    """Raises FitscopeError, and makes no run, if the process cannot be watched."""
    stop = stop_on_signals()
    target = Target(pid)
    try:
        spy.record(pid, 1, _LOWEST_RATE, lambda: False)
    except spy.SpyError as error:
        raise explain_refusal(target, str(error)) from None
    origin = describe_start(target)
    _act_as_sudo_user()
    _look_at_its_cards(target)
    settings = load_settings()
    folder = LocalFolder(settings, "attach", target.name, labels=labels)
    recorder = Recorder(settings, folder, pid, say, sys.executable)
    watcher = _Watcher(target, recorder, settings.hang_seconds)
    watcher.describe(origin)
    until = f"for {units.duration(seconds)}" if seconds else "until it exits"
    say(
        f"Watching {target.name} (process {pid}) {until}, as run {folder.run_id}. Ctrl-C ends "
        "the watching, and not the process."
    )
    watcher.watch(lambda age: stop.is_set() or age >= (seconds or float("inf")))
    return recorder.finish({"status": "succeeded"})


class _Watcher:
    def __init__(self, target: Target, recorder: Recorder, hang_seconds: float | None) -> None:
        self._target, self._observer = target, recorder.observer
        self._account = Account(target)
        self._stillness = Stillness(hang_seconds, target.cpu_seconds)
        self._sources = Sources(recorder.observer, began_at=target.started_at)
        self._began = time.monotonic()
        self._device: str | None = None

    @property
    def _age(self) -> float:
        return time.monotonic() - self._began

    def describe(self, origin: dict[str, Any]) -> None:
        target, secrets = self._target, self._observer.secrets
        secrets.learn_variables(target.variables)
        variables = {k: v for k, v in target.variables.items() if k in RECORDED_VARIABLES}
        facts = {"command": target.command(secrets), "pid": target.pid, "variables": variables}
        self._observer.write("environment", values=facts | origin)
        self._observer.write(
            "notice",
            message=f"Process {target.pid} had been running for "
            f"{units.rough_duration(time.time() - target.started_at)} when the watching began. "
            "Its epochs, metrics and output cannot be seen, and this run's status is that of the "
            "watching.",
        )

    def watch(self, is_over: Callable[[float], bool]) -> None:
        def must_stop() -> bool:
            self._account.note_memory(self._age)
            return is_over(self._age) or not self._target.is_running

        failures = 0
        while not must_stop():
            if failures >= _MOST_FAILURES:
                time.sleep(1)  # Its load is still worth having.
                continue
            length = _clamp(
                _WINDOW_SHARE_OF_AGE * self._age, _SHORTEST_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS
            )
            rate = _clamp(_SAMPLES_FOR_ITS_AGE / (1 + self._age), _LOWEST_RATE, _HIGHEST_RATE)
            try:
                self._account.add(spy.record(self._target.pid, length, rate, must_stop))
            except (spy.SpyError, FitscopeError, OSError) as error:
                if (failures := failures + 1) == _MOST_FAILURES:
                    message = f"Its lines were not sampled to the end. py-spy said: {error}"
                    self._observer.write("notice", message=message)
            else:
                failures = 0
                self._stillness.follow(self._account.standing)
                self._report()
        self._report()

    def _report(self) -> None:
        account, has_exited = self._account, not self._target.is_running
        self._observer.write("evidence", watch=account.watch_fields() | {"has_exited": has_exited})
        if hang := self._stillness.hang:
            self._sources.add_texts([line := dict(hang["place"])], account.paths)
            self._observer.write("evidence", hangs=[hang | {"text": line["text"]}])
        if account.seconds:
            for name, path in account.paths.items():
                self._sources.send(name, path)
            profile = account.profile_fields()
            self._sources.add_texts(profile["lines"][:_LINES_WITH_TEXT], account.paths)
            self._observer.write("script_profile", **profile)
        # Until it trains, it may yet begin to use a card.
        if self._device != "gpu" and (uses_gpu := self._target.uses_gpu()) is not None:
            device = "gpu" if uses_gpu else "cpu" if account.has_trained else None
            if device not in (None, self._device):
                self._device = device
                self._observer.write("environment", values={DEVICE_KEY: device})


def _clamp(value: float, least: int, most: int) -> int:
    return min(max(round(value), least), most)


def _act_as_sudo_user() -> None:
    """So that the run goes to that user's data folder and server, and root owns no file there."""
    uid, gid = os.getenv("SUDO_UID"), os.getenv("SUDO_GID")
    if os.getuid() == 0 and uid and gid:
        user = pwd.getpwuid(int(uid))
        os.environ["HOME"] = user.pw_dir
        os.initgroups(user.pw_name, int(gid))
        os.setegid(int(gid))
        os.seteuid(int(uid))


def _look_at_its_cards(target: Target) -> None:
    """On a host the driver says which card it is on. In a container, only its own variable does."""
    os.environ.pop(name := "CUDA_VISIBLE_DEVICES", None)
    if target.variables.get(name) and target.uses_gpu() and not in_host_pid_namespace():
        os.environ[name] = target.variables[name]
