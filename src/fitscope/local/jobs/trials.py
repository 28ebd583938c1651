"""Runs trials on this machine, as a worker would, with no queue and no server."""

import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fitscope.connection import ServerError
from fitscope.errors import FitscopeError
from fitscope.hardware.devices import Device, default_host_id, discover
from fitscope.interpreter import advise_on_missing_module
from fitscope.journal.background_shipper import BackgroundShipper
from fitscope.journal.machine_facts import describe_machine
from fitscope.journal.observer import Observer
from fitscope.journal.outcome import Outcome
from fitscope.journal.reader import read_events
from fitscope.local.delivery.folder import LocalFolder
from fitscope.local.delivery.job_uplink import JobUplink
from fitscope.local.journal_tail import JournalTail
from fitscope.local.replay import replay
from fitscope.local.telling import Teller
from fitscope.probe.origin import describe_origin
from fitscope.recording import events
from fitscope.recording.labels import Labels
from fitscope.recording.overrides import Plan
from fitscope.runs.series import Series
from fitscope.schemas import Run
from fitscope.settings import Settings
from fitscope.worker.confinement.confiner import Confiner
from fitscope.worker.confinement.denied_access import explain
from fitscope.worker.files.carry_over import with_carry_over
from fitscope.worker.files.staging import Staged
from fitscope.worker.process.launcher import Launcher
from fitscope.worker.process.supervisor import Supervisor

_DELIVERY_SECONDS = 3
_KEPT_SAMPLES = 300
_KEPT_OUTPUT = 2000


@dataclass(frozen=True)
class Trial:
    run: Run
    samples: Series
    last_output: str


class LocalTrials:
    def __init__(
        self, settings: Settings, other_python: str | None, stopping: threading.Event
    ) -> None:
        """Raises FitscopeError where a trial could change the user's files."""
        self._confiner = Confiner(settings)
        self._confiner.require_for_trials()
        self.stopping = stopping
        """Set it to cancel the trial in progress."""
        self.uplink = JobUplink(settings)
        self._settings, self._other_python = settings, other_python
        self.teller = Teller(settings, "sweep")
        self._host_id = settings.host_id or default_host_id()
        self.inventory = discover(self._host_id)
        self._launchers: dict[str, Launcher] = {}
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._folder = Path(self._held.enter_context(tempfile.TemporaryDirectory("-fitscope")))
        self._shipper = BackgroundShipper(self.uplink)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()
        delivery = threading.Thread(target=self._deliver, daemon=True)
        delivery.start()
        delivery.join(_DELIVERY_SECONDS)

    def run(self, name: str, staged: Staged, plan: Plan, device: Device) -> Trial:
        labels = Labels.model_validate({key: plan.request.get(key) for key in ("tags", "note")})
        folder = LocalFolder(self._settings, "sweep", name, plan, labels)
        self.uplink.add(folder)
        observer = Observer(folder.writer)
        machine = describe_machine(self._host_id, self.inventory.devices, device.uuid)
        observer.write("environment", values=machine | describe_origin(staged.script))
        with ExitStack() as held:
            temporary = tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True)
            scratch, launcher = held.enter_context(temporary), self._launcher(device)
            spec = staged.for_probe(folder.run_id, device.uuid, trial=True)
            (carried := self._folder / "carried").mkdir(exist_ok=True)
            spec = with_carry_over(spec, staged.overrides.experiment, carried)
            folder.write_spec(spec | {"scratch": scratch})
            try:
                kept = [folder.path, Path(scratch), carried]
                held.enter_context(self._confiner.local_trial(launcher, staged, kept))
            except OSError as error:
                raise FitscopeError(f"Cannot prepare the trial: {error}") from None
            held.callback(self.teller.follow(observer, JournalTail(folder.journal)))
            supervisor = Supervisor(launcher, observer, self._shipper, self.stopping, device.uuid)
            ending = explain(
                supervisor.run(folder, staged, plan.time_limit_seconds), launcher.rules
            )
            ending = advise_on_missing_module(ending, launcher.python)
        cancelled: Outcome = {"status": "cancelled"}
        folder.make_room()
        was_stopped = self.stopping.is_set() and ending.get("kind") == "interrupted"
        observer.end(cancelled if was_stopped else ending)
        return _read(folder.journal)

    def _launcher(self, device: Device) -> Launcher:
        if device.id not in self._launchers:
            log = self._folder / f"{device.id}.log"
            self._launchers[device.id] = Launcher(device.uuid, log, self._other_python)
            self._held.callback(self._launchers[device.id].close)
        return self._launchers[device.id]

    def _deliver(self) -> None:
        self._shipper.close()
        with suppress(ServerError, OSError):
            self.uplink.ship()


def _read(journal: Path) -> Trial:
    recording = [event for _, event in read_events(journal)]
    rows = [(e.time, e.values) for e in recording if isinstance(e, events.SampleEvent)]
    output = "".join(e.text for e in recording if isinstance(e, events.OutputEvent))
    samples = Series.from_rows(rows).thin(_KEPT_SAMPLES) if rows else Series.join([])
    return Trial(replay(recording), samples, output[-_KEPT_OUTPUT:])
