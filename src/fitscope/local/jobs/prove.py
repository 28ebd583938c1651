"""`fitscope prove`: runs a proof's trials here."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fitscope import folders
from fitscope.comparison import WholeJob
from fitscope.errors import FitscopeError
from fitscope.jobs.request import JobRequest
from fitscope.local.jobs.local_job import LocalJob, Say
from fitscope.proving import proving_text
from fitscope.proving.procedure import advance
from fitscope.recording.overrides import PlannedRun
from fitscope.recording.proving import SIDE_NAMES, SideName
from fitscope.schemas.proving import ProveResult
from fitscope.units import rough_duration
from fitscope.worker.files.revisions.sides import RevisionCopy, Sides
from fitscope.worker.files.staging import Staged
from fitscope.workloads.faults import UnusableError


@contextmanager
def proving_job(
    request: JobRequest, python: str | None, say: Say, *, unconfined: bool
) -> Iterator[LocalJob]:
    """Both copies are made once, so the user may go on editing meanwhile."""
    top = Path(tempfile.mkdtemp("-fitscope"))
    try:
        try:
            sides = Sides(Path(request.workload), request.proving_plan, [str(top.resolve())])
            copies = {side: sides.copy(side, top / side[0], Path.cwd()) for side in SIDE_NAMES}
        except UnusableError as error:
            raise FitscopeError(str(error)) from None
        except OSError as error:
            raise FitscopeError(f"Cannot copy the revisions: {error}") from None
        yield _ProvingJob(request, python, say, copies, unconfined=unconfined)
    finally:
        folders.remove(top)


def run_proving(job: LocalJob) -> tuple[WholeJob, ProveResult]:
    planned: PlannedRun | None = job.first_runs()[0]
    budget = rough_duration(job.request.proving_plan.budget_seconds)
    job.say(f"Timing both sides of {job.script_name} for up to {budget}. Ctrl-C stops.")
    with job.trials:
        while planned:
            job.run(planned)
            result, planned = advance(job.runs)
            assert result
            line = proving_text.trial_line(result.trials[-1])
            job.say(f"[{rough_duration(result.seconds_spent)}] {line}")
    assert result
    return job.to_job(is_cut_short=job.runs[-1].status == "cancelled", result=result), result


class _ProvingJob(LocalJob):
    def __init__(
        self,
        request: JobRequest,
        python: str | None,
        say: Say,
        copies: Mapping[SideName, RevisionCopy],
        *,
        unconfined: bool,
    ) -> None:
        super().__init__(request, python, say, script=copies["base"].script, unconfined=unconfined)
        self.script_name, self._copies = self.script.name, copies

    def stage(self, planned: PlannedRun) -> Staged:
        assert planned.overrides.proving
        return super().stage(planned).in_revision(self._copies[planned.overrides.proving.side])
