"""`fitscope latency`: one run for each device, here."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitscope.comparison import WholeJob
from fitscope.errors import FitscopeError
from fitscope.jobs.planning import input_faults
from fitscope.jobs.request import JobRequest
from fitscope.latency.fastest_way import conclude
from fitscope.local.jobs.local_job import LocalJob, Say
from fitscope.recording.overrides import PlannedRun
from fitscope.schemas.field_errors import InvalidError
from fitscope.schemas.latency import LatencyResult
from fitscope.worker.files.staging import Staged
from fitscope.workloads import saved_model
from fitscope.workloads.faults import UnusableError
from fitscope.workloads.limits import kind_of


@contextmanager
def latency_job(
    request: JobRequest, python: str | None, say: Say, *, unconfined: bool
) -> Iterator[LocalJob]:
    kind = kind_of(request.workload)
    if faults := input_faults(request, kind):
        raise InvalidError(faults)
    if kind != "model":
        yield LocalJob(request, python, say, unconfined=unconfined)
        return
    with tempfile.TemporaryDirectory("-fitscope") as folder:
        yield _SavedModelJob(request, python, say, Path(folder))


def run_latency(job: LocalJob) -> tuple[WholeJob, LatencyResult]:
    planned = job.first_runs()
    with job.trials:
        for each in planned:
            if not (job.is_stopping and job.runs):
                job.say(
                    f"Timing {job.script_name} on {each.device}. Ctrl-C keeps the results so far."
                )
                job.run(each)
    result = conclude(job.runs, job.request.model_dump())
    return job.to_job(is_cut_short=len(job.runs) < len(planned), result=result), result


class _SavedModelJob(LocalJob):
    def __init__(self, request: JobRequest, python: str | None, say: Say, folder: Path) -> None:
        path = Path(request.workload)
        try:
            self._model = folder / f"model{saved_model.true_suffix(path)}"
            saved_model.check_model(path, for_training=False)
        except OSError as error:
            raise FitscopeError(f"Cannot read {path}: {error.strerror}.") from None
        except UnusableError as error:
            raise FitscopeError(f"{path}: {error}") from None
        self._model.symlink_to(path.resolve())
        script = folder / saved_model.TIMER_NAME
        script.write_bytes(saved_model.read_script(script.name))
        # The script is fitscope's own, and writes nothing.
        super().__init__(request, python, say, script=script, unconfined=True)
        self.script_name = path.name

    def stage(self, planned: PlannedRun) -> Staged:
        return Staged(self.script, self.script.parent, [self._model.name], planned.overrides)
