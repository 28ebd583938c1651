"""Weighs, suppresses and ranks what the checks find, in a recording, a log or a checkup."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fitscope import units
from fitscope.findings import log_remarks, summary, watch_summary
from fitscope.findings.catalogue import RULES
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.trainings import list_trainings
from fitscope.findings.evidence.watched_process import LEAST_SECONDS, WatchedProcess
from fitscope.findings.evidence.whole_run import WholeRun
from fitscope.findings.log_outlook import project_finish
from fitscope.findings.outlook import look_ahead, split_time
from fitscope.findings.rule import PROBLEM_SHARE, SHARE, Found, Harm, Hit, Rule, percent
from fitscope.probe.launch.notebook_cells import Cells
from fitscope.recording.checkup import CheckupFinding
from fitscope.recording.script_profile import SourceFile
from fitscope.recording.values import Record
from fitscope.schemas import Run
from fitscope.schemas.findings import Badge, Diagnosis, Finding

_MOST_LINES = 6


class Judgement(Record):
    """Fields of a run."""

    badge: Badge | None = None
    findings: list[Finding] = []
    diagnosis: Diagnosis = Diagnosis()


class _Weighed(NamedTuple):
    rule: Rule
    hit: Hit
    finding: Finding

    @property
    def is_problem(self) -> bool:
        return self.finding.severity == "problem"


def judge(run: Run, sources: Sequence[SourceFile] = ()) -> Judgement:
    if run.source == "log":
        return _judge_log(PastedLog(run))
    if run.source == "attach":
        return _judge_watch(WatchedProcess(run, sources))
    if run.overrides.latency:
        text = "This run times predictions, and does not train. Its job has the result."
        return Judgement(diagnosis=Diagnosis(summary=text))
    return _judge_recording(RecordedRun(run, sources))


def _judge_recording(case: RecordedRun) -> Judgement:
    whole = WholeRun(case)
    ranked = _rank(
        _weigh_in_run(rule, hit, whole)
        for rule in RULES
        for check in rule.recording_checks
        if (hit := check(case))
    )
    problems = [each.hit for each in ranked if each.is_problem]
    diagnosis = Diagnosis(
        time=split_time(case),
        outlook=look_ahead(case, problems),
        whole_seconds=whole.seconds or None,
        trainings=list_trainings(case.run),
        step_parts=case.step_parts,
    )
    diagnosis.state, diagnosis.summary = summary.of_recording(case, next(iter(problems), None))
    judgement = _conclude(ranked, diagnosis)
    if cells := case.run.evidence.cells:
        _name_cells(judgement.findings, Cells(cells.file, cells.starts))
    return judgement


def _name_cells(findings: list[Finding], cells: Cells) -> None:
    for finding in findings:
        finding.evidence, finding.fix = cells.reword(finding.evidence), cells.reword(finding.fix)
        if finding.place and finding.place.file == cells.file:
            finding.cell = cells.locate(finding.place.line)
        if finding.edit and finding.edit.file == cells.file:
            finding.edit.cell = cells.locate(finding.edit.line)


def _judge_log(case: PastedLog) -> Judgement:
    """Never healthy: most causes of slowness print nothing."""
    ranked = _rank(
        _weigh(rule, hit, hit.share)
        for rule in RULES
        for check in rule.log_checks
        if (hit := check(case))
    )
    first = next((each.hit for each in ranked if each.is_problem), None)
    errors = log_remarks.unexplained_errors(case, [each.finding for each in ranked])
    ids = {each.rule.id for each in ranked}
    diagnosis = Diagnosis(
        state="problem" if first else "not_enough_evidence",
        summary=summary.of_log(case, first, errors),
        outlook=project_finish(case),
        harmless=list(log_remarks.harmless(case, ids)),
        unknowns=list(log_remarks.unknowns(case, ids, errors)),
    )
    return _conclude(ranked, diagnosis)


def _judge_watch(case: WatchedProcess) -> Judgement:
    ranked = _rank(
        _weigh_in_watch(rule, hit, case)
        for rule in (RULES if case.seconds >= LEAST_SECONDS else [])
        for check in rule.watch_checks
        if (hit := check(case))
    )
    first = next((each.hit for each in ranked if each.is_problem), None)
    diagnosis = Diagnosis(
        state="problem" if first else "not_enough_evidence",
        summary=f"{first.title}." if first else watch_summary.without_problem(case),
        whole_seconds=case.seconds or None,
    )
    return _conclude(ranked, diagnosis)


def _weigh_in_watch(rule: Rule, hit: Hit, case: WatchedProcess) -> _Weighed:
    seconds = hit.seconds
    if hit.saves and case.pace:
        seconds = sum(case.pace.parts[part] * min(1, each) for part, each in hit.saves.items())
    if seconds is None:
        return _weigh(rule, hit, None)
    share = min(1, max(0, seconds) / case.seconds)
    cost = f"about {percent(share)} of the time watched".replace("about under", "under")
    title = hit.title.replace(SHARE, percent(share))
    weighed = _weigh(rule, replace(hit, title=title, cost=cost.capitalize()), share)
    weighed.finding.seconds = share * case.seconds
    return weighed


def rank_checkup(in_chain_order: Sequence[Found]) -> list[CheckupFinding]:
    """Fixing the first broken link may fix the rest, so of those only a failure is kept."""
    weighed = [_weigh(rule, hit, hit.share) for rule, hit in in_chain_order]
    problems = [each for each in weighed if each.is_problem]
    kept = problems[:1] + [each for each in problems[1:] if each.hit.harm == Harm.FAILURE]
    kept += [each for each in weighed if not each.is_problem]
    fields = set(CheckupFinding.model_fields)
    return [CheckupFinding(**each.finding.model_dump(include=fields)) for each in kept]


def _conclude(ranked: list[_Weighed], diagnosis: Diagnosis) -> Judgement:
    badge = Badge(state=diagnosis.state)
    if first := next((each.finding for each in ranked if each.is_problem), None):
        badge.finding, badge.title = first.id, first.title
    return Judgement(badge=badge, findings=[each.finding for each in ranked], diagnosis=diagnosis)


def _weigh_in_run(rule: Rule, hit: Hit, whole: WholeRun) -> _Weighed:
    seconds = hit.seconds
    if seconds is None:
        seconds = (
            whole.seconds_saved(hit.saves) if hit.share is None else hit.share * whole.keras_seconds
        )
    if hit.cost or seconds is None or not whole.working_seconds or hit.harm == Harm.FAILURE:
        return _weigh(rule, hit, hit.share)  # Its share, if any, is of what its own words say.
    seconds = min(max(0, seconds), whole.seconds)
    share = seconds / whole.seconds
    cost = f"{'about ' * hit.is_estimate}{percent(share)} of the run".replace(
        "about under", "under"
    )
    planned = " planned" * bool(whole.future_seconds)
    cost = (
        f"{cost.capitalize()}, or {units.duration(seconds)} of its{planned} "
        f"{units.duration(whole.seconds)}"
    )
    hit = replace(hit, title=hit.title.replace(SHARE, percent(share)), cost=cost)
    weighed = _weigh(rule, hit, seconds / whole.working_seconds)
    weighed.finding.share, weighed.finding.seconds = share, seconds
    return weighed


def _weigh(rule: Rule, hit: Hit, share: float | None) -> _Weighed:
    cost, is_estimate = "Its cost was not measured", hit.is_estimate and share is not None
    if hit.harm == Harm.FAILURE and not hit.only_a_note:
        share, cost, is_estimate = 1, "The run failed", False
    elif share is not None:
        share = min(1, max(0, share))
        cost = f"{'about ' * is_estimate}{percent(share)} of the time"
        cost = cost.replace("about under", "under").capitalize()
    is_harmful = hit.harm != Harm.UNKNOWN if share is None else share >= PROBLEM_SHARE
    quotes = {(line.number, line.text): line for line in hit.lines if line}
    finding = Finding(
        id=rule.id,
        severity="problem" if is_harmful and not hit.only_a_note else "note",
        title=hit.title,
        evidence=hit.evidence,
        fix=hit.fix,
        share=share,
        is_estimate=is_estimate,
        cost=hit.cost or cost,
        code=hit.code,
        edit=hit.edit,
        place=hit.place,
        lines=sorted(list(quotes.values())[:_MOST_LINES], key=lambda line: line.number),
    )
    return _Weighed(rule, hit, finding)


def _gravest_first(item: _Weighed) -> tuple[bool, int, float]:
    return not item.is_problem, -max(item.hit.harm, Harm.SLOWER), -(item.finding.share or 0)


def _rank(weighed: Iterable[_Weighed]) -> list[_Weighed]:
    """One finding for each rule, without those that others explain, and causes before symptoms."""
    found = sorted(weighed, key=_gravest_first)
    causes = {each.rule.id for each in found if each.is_problem and not each.hit.spares_fit}
    by_id: dict[str, _Weighed] = {}
    for each in found:
        if causes.isdisjoint(each.rule.hidden_by + each.hit.hidden_by):
            by_id.setdefault(each.rule.id, each)
    ranked: dict[str, _Weighed] = {}

    def place(item: _Weighed) -> None:
        for cause in (each for each in by_id.values() if each.rule.id in item.rule.follows):
            # A small cause does not account for a large symptom.
            is_enough = (cause.finding.share or 0) >= (item.finding.share or 0) / 2
            if cause.rule.id in causes and is_enough:
                item.finding.caused_by = item.finding.caused_by or cause.rule.id
                place(cause)
        ranked.setdefault(item.rule.id, item)

    for each in by_id.values():
        place(each)
    return list(ranked.values())
