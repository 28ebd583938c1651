"""The short report on a run, as text for a terminal and as HTML for a notebook."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from fitscope import units
from fitscope.findings import log_text, watch_summary
from fitscope.probe.launch.notebook_cells import Cells
from fitscope.recording.log_evidence import LogEvidence, Quote
from fitscope.recording.script_profile import Watch
from fitscope.runs.listing import by_line
from fitscope.schemas import Run
from fitscope.schemas.findings import TIME_LABELS, Finding, Remark
from fitscope.terminal import plain, wrap

_MOST_PROFILE_ROWS = 5
_MOST_METRICS = 4
_MOST_LOGGED = 12
_MOST_LINES = 5
_LEAST_LINE_SHARE = 0.02
_LONGEST_LINE = 60
_MOST_NOTICES = 5
_MOST_TRAININGS = 20
_LONGEST_QUOTE = 160
# TensorFlow's stamp and source path, which would fill a quoted line.
_LOG_PREFIX = re.compile(r"^.{0,60}?\S{1,200}\.cc:\d+\] ")


@dataclass
class Summary:
    title: str
    rows: list[tuple[str, str]]
    link: str | None = None
    whereabouts: str | None = None
    verdict: str | None = None
    findings: Sequence[Finding] = ()
    remarks: Sequence[tuple[str, Sequence[Remark]]] = ()

    def to_text(self) -> str:
        rows = self.rows + ([("Page", self.link)] if self.link else [])
        width = max((len(label) for label, _ in rows), default=0)
        lines = [self.title, *(f"  {label:<{width}}  {value}" for label, value in rows)]
        if self.verdict and not any(each.severity == "problem" for each in self.findings):
            lines += ["", *wrap(self.verdict)]
        for finding in self.findings:
            lines += ["", *wrap(_heading(finding))]
            lines += [line for text in _body(finding) for line in wrap(text, "  ")]
            lines += [f"      {line}" for line in _change(finding).splitlines()]
            lines += [f"  {_quote(line)}" for line in finding.lines]
        for heading, remarks in self.remarks:
            lines += ["", heading] if remarks else []
            for remark in remarks:
                lines += wrap(remark.text, "    ", first="  - ")
                lines += [f"    {_quote(remark.line)}"] if remark.line else []
        return "\n".join(map(plain, lines + (["", self.whereabouts] if self.whereabouts else [])))

    def to_html(self) -> str:
        left = 'style="text-align:left"'
        rows = "".join(
            f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(value)}</td></tr>"
            for label, value in self.rows
        )
        footer = escape(self.whereabouts or "")
        if self.link:
            footer = f'<a href="{escape(self.link)}" target="_blank">Open it in the dashboard</a>'
        verdict = f"<p>{escape(self.verdict)}</p>" if self.verdict else ""
        findings = "".join(
            f"<p><b>{escape(_heading(each))}</b><br>{'<br>'.join(map(escape, _body(each)))}</p>"
            + (f"<pre>{escape(_change(each))}</pre>" if _change(each) else "")
            for each in self.findings
        )
        table = f"<table>{rows}</table>"
        return f"<div><b>{escape(self.title)}</b>{verdict}{findings}{table}<p>{footer}</p></div>"


def _heading(finding: Finding) -> str:
    return f"{finding.severity.capitalize()}: {finding.title} [{finding.id}]"


def _body(finding: Finding) -> list[str]:
    place = finding.place
    where = f" See {place.file}, {finding.cell or f'line {place.line}'}." if place else ""
    return [finding.evidence, f"Cost: {finding.cost}.", f"Fix: {finding.fix}{where}"]


def _change(finding: Finding) -> str:
    return finding.edit.text if finding.edit else finding.code or ""


def _quote(line: Quote) -> str:
    text = _LOG_PREFIX.sub("", line.text)
    return f"line {line.number}: {text[:_LONGEST_QUOTE]}{'…' * (len(text) > _LONGEST_QUOTE)}"


def summarise(run: Run) -> Summary:
    if run.evidence.log:
        return _summarise_log(run, run.evidence.log)
    state: str = "was interrupted" if run.error_kind == "interrupted" else run.status
    if run.status in ("queued", "running"):
        state = f"is {run.status}"
    elif run.started_at and run.ended_at:
        state += f" after {units.duration(run.ended_at - run.started_at)}"
    if watch := run.evidence.watch:
        state = _describe_watch(run, watch) or state
    rows = [*_epoch_time(run), *_training(run), *_machine(run), *_build(run), *_diagnosis(run)]
    rows += [*_trainings(run), *_step_parts(run), *_costliest_lines(run), *_warnings(run)]
    if cells := run.evidence.cells:
        rows = [(label, Cells(cells.file, cells.starts).reword(text)) for label, text in rows]
    title = f"fitscope: {run.name} {state} (run {run.id})"
    verdict = run.diagnosis.summary if run.attempt else None
    return Summary(title, rows, verdict=verdict, findings=run.findings)


def _build(run: Run) -> Iterator[tuple[str, str]]:
    if run.build and run.build.seconds is not None and not run.build.reused:
        spent = units.duration(run.build.seconds)
        yield "Building", f"{spent} for {run.build.source}, which is not in the run's time"


def _describe_watch(run: Run, watch: Watch) -> str | None:
    """Its status is that of the watching, and says nothing of the training."""
    if run.status != "succeeded":
        return None
    ending = "until it exited, with an unknown status" if watch.has_exited else "and left running"
    return f"was watched for {units.duration(watch.seconds)}, {ending}"


def _summarise_log(run: Run, log: LogEvidence) -> Summary:
    diagnosis = run.diagnosis
    return Summary(
        f"fitscope: read {units.plural(log.lines, 'line')} of {run.name} (run {run.id})",
        [*_log_rows(run, log), *_diagnosis(run), *_warnings(run)],
        verdict=diagnosis.summary,
        findings=run.findings,
        remarks=[("Harmless:", diagnosis.harmless), ("The text cannot show:", diagnosis.unknowns)],
    )


def _log_rows(run: Run, log: LogEvidence) -> Iterator[tuple[str, str]]:
    proof = f", as shown by line {log.device_line.number}" if log.device_line else ""
    yield "Device", log_text.describe_device(run) + proof
    for training in log.trainings[:_MOST_TRAININGS]:
        label = f"Training {training.stage}" if len(log.trainings) > 1 else "Training"
        yield label, log_text.describe_training(training)
    if len(log.trainings) > _MOST_TRAININGS:
        yield "", f"and {len(log.trainings) - _MOST_TRAININGS:,} more, which --json lists"
    if run.stages > 1:
        yield "Figures for", f"training {run.stage}, which took the most time"
    if run.warmup_seconds is not None:
        yield "Warm-up", log_text.printed_seconds(run.warmup_seconds)
    if run.samples_per_second:
        yield "Throughput", f"{units.number(run.samples_per_second)} samples per second"
    if run.step_seconds:
        yield "Step time", f"{units.duration(run.step_seconds)}, as printed"
    if run.diverged:
        yield "Note", "The loss became NaN or infinite."
    for card in log.cards:
        yield "nvidia-smi", log_text.describe_card(card)


def _epoch_time(run: Run) -> Iterator[tuple[str, str]]:
    if run.projection:
        steps = units.plural(run.projection.steps_timed, "step")
        yield "Epoch time", f"{units.duration(run.epoch_seconds)}, projected from {steps}"
    elif run.epoch_seconds is not None:
        basis = f"median of {units.plural(run.steady_epochs, 'epoch')} after warm-up"
        if run.stages > 1:
            basis += f", in the longest of {run.stages} stages"
        if window := run.timed_fit and run.timed_fit.settings.steps_in_a_window:
            basis += f" (each is {window} steps, since the loop has no epochs)"
        if run.samples_vary:
            basis += " (the epochs differ in size)"
        yield "Epoch time", f"{units.duration(run.epoch_seconds)}, {basis}"
    elif run.epochs_done:
        yield "Epoch time", "not measured: no whole epoch followed the warm-up"


def _training(run: Run) -> Iterator[tuple[str, str]]:
    if run.warmup_seconds is not None:
        yield "Warm-up", units.duration(run.warmup_seconds)
    if run.samples_per_second:
        batch = f" at batch {run.batch_size:,}" if run.batch_size else ""
        yield "Throughput", f"{units.number(run.samples_per_second)} samples per second{batch}"
    if run.step_seconds:
        yield "Step time", f"{units.duration(run.step_seconds)}, median"
    if metrics := list(run.metrics.items())[:_MOST_METRICS]:
        own = [each for each in run.epochs if run.stage in (None, each.stage)]
        broken = own[-1].non_finite if own else {}
        shown = (f"{name} {broken.get(name) or units.number(value)}" for name, value in metrics)
        yield "Last epoch", ", ".join(shown)
    if logged := list(run.logged.items()):
        shown = (f"{name} {units.as_logged(value)}" for name, value in logged[:_MOST_LOGGED])
        more = f", and {len(logged) - _MOST_LOGGED} more" * (len(logged) > _MOST_LOGGED)
        yield "Logged", ", ".join(shown) + more
    for method, calls in run.calls.items():
        spent = "" if calls.seconds is None else f" in {units.duration(calls.seconds)}"
        yield "Calls", f"{units.plural(calls.count, 'call')} of {method}{spent}"


def _machine(run: Run) -> Iterator[tuple[str, str]]:
    load = run.load.model_dump(exclude_none=True)
    if run.device_kind:
        name = f" ({run.device_name})" if run.device_name else ""
        idle = run.device_kind == "cpu" and run.environment.get("cards")
        yield (
            "Device",
            f"{run.device_kind.upper()}{name}{', and the GPU was not used' if idle else ''}",
        )
    labels = {"gpu_percent": "GPU", "process_cpu_percent": "CPU"}
    if means := [f"{label} {load[name]:.0f}%" for name, label in labels.items() if name in load]:
        yield "Mean load", ", ".join(means)
    if "process_memory_bytes" in load:
        yield "Peak memory", units.size(load["process_memory_bytes"])


def _diagnosis(run: Run) -> Iterator[tuple[str, str]]:
    if run.evidence.watch and (shares := watch_summary.list_shares(run.evidence.watch)):
        yield "Time", ", ".join(shares)
    times = run.diagnosis.time.model_dump()
    if times["fit_seconds"] or times["predict_seconds"]:
        spent = ((TIME_LABELS[name], seconds) for name, seconds in times.items() if seconds)
        yield "Time", ", ".join(f"{name.lower()} {units.duration(s)}" for name, s in spent)
    for place, sentence in enumerate(run.diagnosis.outlook.sentences):
        yield "" if place else "Outlook", sentence
    if profile := run.evidence.profile:
        lists = {
            "Operations": profile.operations,
            "Layers": profile.layers,
            "On the CPU": profile.on_cpu,
        }
        for label, rows in lists.items():
            if rows:
                yield label, ", ".join(f"{r.name} {r.share:.0%}" for r in rows[:_MOST_PROFILE_ROWS])
        if profile.trace or profile.reason:
            yield "Profile", ". ".join(filter(None, (profile.trace, profile.reason)))


def _trainings(run: Run) -> Iterator[tuple[str, str]]:
    for rank, each in enumerate(run.diagnosis.trainings):
        figures = [f"{units.plural(each.epochs, 'epoch')} in {units.duration(each.seconds)}"]
        figures += [f"{name} {units.number(value)}" for name, value in each.metrics.items()][:2]
        where = f" at {each.place.file}:{each.place.line}" if each.place else ""
        note = " (the figures above)" * each.is_headline
        yield (
            "" if rank else "Trainings",
            f"{each.model or 'loop'}{where}: {', '.join(figures)}{note}",
        )


def _step_parts(run: Run) -> Iterator[tuple[str, str]]:
    if (found := run.diagnosis.step_parts) and found.parts:
        parts = [
            each for each in found.parts[:_MOST_PROFILE_ROWS] if each.share >= _LEAST_LINE_SHARE
        ]
        names = {"layer": "{}", "model": "outside the layers"}
        shown = (f"{names.get(e.kind, e.kind + ' {}').format(e.name)} {e.share:.0%}" for e in parts)
        yield "In the step", ", ".join(shown)


def _costliest_lines(run: Run) -> Iterator[tuple[str, str]]:
    if not (summary := run.evidence.lines):
        return
    least = _LEAST_LINE_SHARE * summary.seconds
    notable = [each for each in by_line(summary) if each.seconds > least]
    for rank, line in enumerate(notable[:_MOST_LINES]):
        share = "thread" if line.in_background else f"{line.seconds / (summary.seconds or 1):.0%}"
        text = line.text or ""
        text = f"{text[:_LONGEST_LINE]}{'…' * (len(text) > _LONGEST_LINE)}"
        row = f"{units.duration(line.seconds)} ({share}) {line.file}:{line.line}  {text}"
        yield "" if rank else "Top lines", row.rstrip()
    for sentence in summary.unseen:
        yield "Not seen", sentence


def _warnings(run: Run) -> Iterator[tuple[str, str]]:
    if run.error:
        yield "Error", run.error
    if run.waiting_for:
        yield "Note", run.waiting_for
    for notice in run.notices[:_MOST_NOTICES]:
        yield "Note", notice
