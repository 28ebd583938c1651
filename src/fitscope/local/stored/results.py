"""Answers what the commands ask of `Client`, from the outbox."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from fitscope.client.table import Table
from fitscope.comparison import ComparedRuns, Comparison, WholeJob, compare
from fitscope.errors import FitscopeError, quoted
from fitscope.journal.reader import read_begin
from fitscope.local.stored.local_run import LocalRun
from fitscope.probe.outbox.folder import JOURNAL
from fitscope.recording.script_profile import SourceFile
from fitscope.runs.search_words import is_found_by
from fitscope.schemas import Job, Run, RunBrief, Status

_REPORT_POINTS = 300


class LocalResults:
    def __init__(self, outbox: Path) -> None:
        """It reads only each journal's first line until a run is asked for."""
        found = []
        for journal in outbox.glob(f"*/{JOURNAL}"):
            with suppress(OSError):
                if begin := read_begin(journal):
                    found.append(LocalRun(journal, begin))
        self._runs = {each.id: each for each in sorted(found, key=lambda each: each.begin.time)}
        self._members: defaultdict[str, list[LocalRun]] = defaultdict(list)
        for each in self._runs.values():
            if each.job_id:
                self._members[each.job_id].append(each)
        self._jobs: dict[str, WholeJob] = {}

    def __bool__(self) -> bool:
        return bool(self._runs)

    def address_of(self, identifier: str) -> str | None:
        """Where a server would have it, if it is a local job or run."""
        if (identifier := identifier.strip()) in self._members:
            return f"/jobs/{identifier}"
        return f"/runs/{identifier}" if identifier in self._runs else None

    def runs(self, *, search: str = "", status: Status | None = None) -> Iterator[RunBrief]:
        """Newest first."""
        for each in reversed(self._runs.values()):
            with suppress(FileNotFoundError):  # A server has just taken it.
                if status and each.replay.state.fields["status"] != status:
                    continue
                if not search or is_found_by(each.unjudged, search):
                    yield _in_brief(each.run)

    def jobs(self, *, search: str = "", status: Status | None = None) -> Iterator[Job]:
        """Newest first."""
        for job_id, members in reversed(self._members.items()):
            with suppress(FileNotFoundError):
                if search and not any(is_found_by(each.unjudged, search) for each in members):
                    continue
                if status in (None, self.whole_job(job_id).status):
                    yield self.job(job_id)

    def find(self, identifier: str) -> Job | Run:
        is_job = identifier.strip() in self._members
        return self.job(identifier.strip()) if is_job else self.run(identifier)

    def run(self, run: str | RunBrief) -> Run:
        return self._local(run).run

    def job(self, job_id: str) -> Job:
        whole = self.whole_job(job_id)
        fields = {name: getattr(whole, name) for name in Job.model_fields}
        return Job(**fields | {"runs": [_in_brief(run) for run in whole.runs]})

    def whole_job(self, job: str | Job) -> WholeJob:
        from fitscope.local.stored.local_jobs import assemble_job  # Slow to import.

        job_id = job if isinstance(job, str) else job.id
        if job_id not in self._jobs:
            self._jobs[job_id] = assemble_job(self._members[job_id])
        return self._jobs[job_id]

    def comparison(self, job: str | Job) -> Comparison:
        return self.whole_job(job).comparison

    def export_comparison(self, identifier: str, *, form: Literal["html", "csv", "json"]) -> str:
        from fitscope.rendering.comparison_export import export

        if isinstance(item := self.find(identifier), Job):
            compared = ComparedRuns(
                runs=self.whole_job(item).runs, comparison=self.comparison(item)
            )
        else:
            compared = ComparedRuns(runs=[item], comparison=compare([item]))
        return export(
            compared, form, lambda run: self._local(run).read_bulk().samples.thin(_REPORT_POINTS)
        )

    def export_report(self, run_id: str) -> str:
        from fitscope.rendering.run_report import run_report

        return run_report(self._local(run_id).read_contents())

    def epochs(self, run_id: str) -> Table:
        return Table.of_epochs(self.run(run_id).epochs)

    def samples(self, run_id: str) -> Table:
        series = self._local(run_id).read_bulk().samples
        names = dict.fromkeys(("gpu_percent", "cpu_percent", *series.names))
        return Table(series.select(names).to_columns())

    def output(self, run_id: str) -> str:
        return self._local(run_id).read_bulk().output

    def sources(self, run: RunBrief) -> list[SourceFile]:
        return self._local(run).replay.sources

    def label(self, item: Job | Run, **labels: Any) -> Run:
        if isinstance(item, Job) or item.status == "running":
            raise FitscopeError(
                "With no server, only a run that has ended can be given other labels. Send this "
                "to a server first, with `fitscope sync`."
            )
        return self._local(item).label({k: v for k, v in labels.items() if v is not None})

    def _local(self, run: str | RunBrief) -> LocalRun:
        run_id = run.strip() if isinstance(run, str) else run.id
        if run_id not in self._runs:
            raise FitscopeError(
                f"There is no job or run {quoted(run_id)} among the local runs. A run that a "
                "server has taken is only there."
            )
        return self._runs[run_id]


def _in_brief(run: Run) -> RunBrief:
    return RunBrief.model_construct(**{name: getattr(run, name) for name in RunBrief.model_fields})
