"""Turns a workload of any kind into a script to start, and a folder to start it in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from fitscope.connection import Connection, refusal
from fitscope.journal.outcome import Outcome
from fitscope.recording.overrides import Constant, Overrides
from fitscope.recording.protocol import Assignment
from fitscope.worker.files.project_imports import describe_imports
from fitscope.worker.files.revisions.sides import RevisionCopy, Sides
from fitscope.worker.files.run_folder import RunFolder
from fitscope.worker.process.launcher import JobEnvironment
from fitscope.workloads import saved_model
from fitscope.workloads.faults import UnusableError
from fitscope.workloads.notebook import Notebook, open_notebook
from fitscope.workloads.project import open_project
from fitscope.workloads.source import find_parameters, read_script, set_parameter

if TYPE_CHECKING:
    from fitscope.worker.files.tuning_patch import TuningTrial

# What would be lost or wrong in a process that has already imported Keras and its backend.
_NEEDS_FRESH_START = re.compile(
    rb"environ|putenv|dotenv|set_backend|\b(?:jax|torch|tf_keras)\b|['\"](?:spawn|forkserver)['\"]"
)
_SPOILS_ANY_FORK = re.compile(rb"['\"](?:spawn|forkserver)['\"]")


class ParameterError(UnusableError):
    """A script on the worker's disk does not have a constant that its job sets."""


@dataclass
class Staged:
    script: Path
    folder: Path
    args: list[str]
    overrides: Overrides
    needs_fresh_start: bool = False
    """Always, where it may import modules of its own, which have not been looked at."""
    notices: list[str] = field(default_factory=list)
    notebook: Notebook | None = None
    is_generated: bool = False
    """True when the script is not a file of the user's, but was made to run one."""
    command_folder: Path | None = None
    """Where the user typed the command, if they did so on this machine."""
    revision: RevisionCopy | None = None
    environment: JobEnvironment | None = None
    """None is the worker's own."""
    data_folder: str | None = None
    is_project: bool = False
    is_in_place: bool = False
    """True when a queued script runs where it lies. The run then asks git, since it is confined."""

    @property
    def starts_fresh(self) -> bool:
        added = self._tuning.added_code if self._tuning else b""
        experiment, is_needed = self.overrides.experiment, self.needs_fresh_start
        if experiment and experiment.may_fork:
            is_needed = bool(_SPOILS_ANY_FORK.search(self.script.read_bytes()))
        is_needed |= bool(_NEEDS_FRESH_START.search(added))
        return is_needed or bool(self.overrides.backend or self.environment)

    @cached_property
    def _tuning(self) -> "TuningTrial | None":
        if self.revision or not self.overrides.experiment:
            return None
        from fitscope.worker.files.tuning_patch import tuning_trial  # LibCST is slow to import.

        return tuning_trial(self)

    def in_revision(self, copy: RevisionCopy) -> "Staged":
        """Both sides start afresh, so that both pay for their imports."""
        moved = replace(self, script=copy.script, folder=copy.folder, revision=copy)
        if self.notebook:
            moved.notebook, moved.folder = open_notebook(copy.script), copy.script.parent
        return replace(moved, args=copy.lead_into(self.args), needs_fresh_start=True)

    def for_probe(self, run_id: str, gpu_uuid: str | None, *, trial: bool) -> dict[str, object]:
        spec: dict[str, object] = {
            "run_id": run_id,
            "script": str(self.script),
            "args": self.args,
            "overrides": self.overrides.model_dump(),
            "batch_size_in_args": "batch_size" in self.overrides.arguments,
            "trial": trial,
            "device_kind": "gpu" if gpu_uuid else "cpu",
            "pin_device": True,
            "describe_origin": self.is_in_place,
        }
        if self.is_project:
            spec |= describe_imports(
                self.folder, self.script, source_of(self.script, self.notebook)
            )
        spec |= self.revision.for_probe() if self.revision else {}
        spec |= self.notebook.for_probe(self.script) if self.notebook else {}
        return spec | self._tuning.spec if self._tuning else spec

    def name_cells(self, ending: Outcome) -> Outcome:
        return self.notebook.name_cells(ending, self.script) if self.notebook else ending


class Stager:
    def __init__(
        self, connection: Connection, folder: RunFolder, check_in: Callable[[], None]
    ) -> None:
        """`check_in` is called throughout long work, and ends it by raising."""
        self._connection = connection
        self._folder = folder
        self._check_in = check_in

    def stage(self, assignment: Assignment, hidden: Sequence[str] = ()) -> Staged:
        """Raises UnusableError for a fault of the workload, or else ServerError or OSError.

        `hidden` is what the run may not read.
        """
        work = self._folder.trial_work if assignment.trial else self._folder.work
        work.mkdir(parents=True, exist_ok=True)
        if plan := assignment.overrides.proving:
            script, top = Path(assignment.workload), self._folder.scratch / plan.side[0]
            copy = Sides(script, plan, hidden).copy(plan.side, top, script.parent, self._check_in)
            staged = _stage_in_place(assignment.model_copy(update={"workload": str(copy.script)}))
            return replace(staged, notices=[]).in_revision(copy)
        if assignment.workload.startswith("/"):
            return _stage_in_place(assignment)
        script = work / Path(assignment.file_name).name
        staged = Staged(script, work, assignment.args, assignment.overrides)
        staged.notices += assignment.notes
        upload = self._download(assignment.workload, self._folder.path / "upload")
        if assignment.kind == "project":
            with open_project(upload) as project:
                staged.script = work / project.find_entry(assignment.entry or "")
                project.unpack(work, self._check_in)
            upload.unlink()
            staged.is_project = staged.needs_fresh_start = True
        elif assignment.kind == "model":
            self._stage_model(staged, upload, assignment.data)
        else:
            upload.rename(script)
        staged.notebook = open_notebook(staged.script)
        staged.notices += staged.notebook.notes if staged.notebook else []
        staged.needs_fresh_start |= needs_fresh_start(staged.script, staged.notebook)
        return staged

    def _stage_model(self, staged: Staged, upload: Path, data_id: str | None) -> None:
        model = upload.rename(staged.folder / f"model{saved_model.true_suffix(upload)}")
        trains = staged.overrides.latency is None
        name = saved_model.TRAINER_NAME if trains else saved_model.TIMER_NAME
        staged.script = staged.folder / name
        staged.script.write_bytes(saved_model.read_script(name))
        staged.args, staged.is_generated = [model.name], True
        if not trains:
            staged.notices.clear()  # An upload's notes are about training it.
        elif data_id:
            staged.args.append(self._download(data_id, staged.folder / "data.npz").name)
        else:
            staged.notices.append(saved_model.GENERATED_DATA)

    def _download(self, upload_id: str, target: Path) -> Path:
        try:
            with self._connection.http.stream("GET", f"/workloads/{upload_id}/script") as response:
                if not response.is_success:
                    response.read()
                    raise refusal(response)
                with target.open("wb") as file:
                    for piece in response.iter_bytes():
                        file.write(piece)
                        self._check_in()
        except httpx.HTTPError as error:
            raise self._connection.unreachable(error) from error
        return target


def source_of(script: Path, notebook: Notebook | None) -> bytes:
    return notebook.script.encode() if notebook else script.read_bytes()


def needs_fresh_start(script: Path, notebook: Notebook | None = None) -> bool:
    """Also where it imports modules from beside it, which are not looked at."""
    source = source_of(script, notebook)
    lines = re.findall(rb"(?m)^\s*(?:from|import)\s(.*)", source)
    names = {name.decode() for line in lines for name in re.findall(rb"\w{1,200}", line)}
    folder = script.resolve().parent
    is_own = ((folder / f"{name}.py").exists() or (folder / name).is_dir() for name in names)
    return bool(_NEEDS_FRESH_START.search(source)) or b"sys.path" in source or any(is_own)


def _stage_in_place(assignment: Assignment) -> Staged:
    """Only the script is read. Its folder is the user's, and can hold millions of files."""
    script = Path(assignment.workload)
    try:
        if not script.is_file():
            raise UnusableError(f"There is no file {script} on the worker that took this run.")
        notebook = open_notebook(script)
        source = notebook.script.encode() if notebook else read_script(script)
    except OSError as error:
        raise UnusableError(f"The worker cannot read {script}: {error.strerror}.") from None
    parameters = find_parameters(source)
    constants: dict[str, Constant] = {}
    for name, value in assignment.overrides.constants.items():
        try:
            constants.update([set_parameter(name, value, parameters)])
        except ValueError as error:
            raise ParameterError(f"{name}: {error}") from None
    overrides = assignment.overrides.model_copy(update={"constants": constants})
    notice = f"The script ran in {script.parent} on the worker"
    notice += "." if assignment.trial else ", and what it wrote stays there."
    notices = [notice, *(notebook.notes if notebook else [])]
    staged = Staged(script, script.parent, assignment.args, overrides, True, notices, notebook)
    return replace(staged, is_in_place=True)
