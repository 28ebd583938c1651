"""Whether a script has become slower over time."""

from collections import defaultdict
from collections.abc import Sequence

from fitscope.analysis.comparison.cells import Cell, Group, faster_by, group_runs
from fitscope.analysis.comparison.statistics import CONFIDENCE, Ratio
from fitscope.analysis.comparison.wording import describe_ratio, describe_settings
from fitscope.recording.values import Record
from fitscope.schemas import Run


class Point(Record):
    started_at: float
    cell: Cell


class Trend(Record):
    """The jobs and lone runs with the same hardware, arguments and overrides, oldest first."""

    label: str
    points: list[Point]
    against_previous: Ratio | None = None
    against_first: Ratio | None = None
    """Which shows a slowing that came a little at a time."""
    has_slowed: bool = False
    text: str


class History(Record):
    script: str
    summary: str
    trends: list[Trend]
    """Those that have slowed come first, and those timed only once come last."""


def trace_history(script: str, runs: Sequence[Run]) -> History:
    models = {run.device_name for run in runs if run.device_kind == "cpu" and run.device_name}
    alike: dict[str, list[Group]] = defaultdict(list)
    for group in sorted(group_runs(runs), key=lambda group: group.runs[0].created_at):
        if group.is_ranked and not group.cell.provisional:
            alike[_label(group, name_cpu=len(models) > 1)].append(group)
    # Each trend is a chance to be wrong, twice.
    checks = sum(min(2, len(groups) - 1) for groups in alike.values())
    confidence = 1 - (1 - CONFIDENCE) / max(1, checks)
    trends = [_trend(label, groups, confidence) for label, groups in alike.items()]
    trends.sort(
        key=lambda trend: (
            not trend.has_slowed,
            len(trend.points) < 2,
            -trend.points[-1].started_at,
        )
    )
    if trends and trends[0].has_slowed:
        summary = f"It has become slower. {trends[0].label}: {trends[0].text}"
    elif checks:
        summary = "Nothing shows that it has become slower."
    else:
        summary = "It has not yet been timed twice with the same hardware and settings."
    return History(script=script, summary=summary, trends=trends)


def _label(group: Group, *, name_cpu: bool) -> str:
    cell, run = group.cell, group.runs[0]
    command = str(run.environment.get("command") or "").partition(run.script or " ")[2].strip()
    parts = [
        "CPU" if cell.device_kind == "cpu" and not name_cpu else cell.device_name,
        f"batch {cell.batch_size:,}" if cell.batch_size else "",
        *describe_settings(run.overrides.model_copy(update={"arguments": {}}).settings()),
        (command or " ".join(run.args))[:200],
        "projected" if cell.projected else "",
    ]
    return ", ".join(filter(None, parts))


def _trend(label: str, groups: list[Group], confidence: float) -> Trend:
    *earlier, latest = groups
    previous = faster_by(latest, earlier[-1], confidence) if earlier else None
    first = faster_by(latest, earlier[0], confidence) if len(earlier) > 1 else None
    named = {"the one before": previous, "the first": first}
    sentences = [f"Against {name}, {describe_ratio(r)}." for name, r in named.items() if r]
    return Trend(
        label=label,
        points=[
            Point(started_at=each.runs[0].started_at or each.runs[0].created_at, cell=each.cell)
            for each in groups
        ],
        against_previous=previous,
        against_first=first,
        has_slowed=any(ratio and ratio.outcome == "slower" for ratio in named.values()),
        text=" ".join(sentences) or "Timed once.",
    )
