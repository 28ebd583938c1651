"""One run as a self-contained HTML page."""

from collections.abc import Sequence
from typing import NamedTuple

from fitscope.charts import breakdown, load
from fitscope.charts.by_epoch import epoch_times_figure, metric_figure
from fitscope.charts.theme import Figure
from fitscope.recording.script_profile import ScriptProfile, SourceFile
from fitscope.rendering import run_parts
from fitscope.rendering.standalone import fill_standalone
from fitscope.runs.series import Series
from fitscope.schemas import Run

_MOST_EPOCHS = 100
_MOST_METRICS = 4


class RunContents(NamedTuple):
    """A run with all of its epochs, and what is kept beside it."""

    run: Run
    samples: Series
    steps: Series
    profile: ScriptProfile | None
    sources: Sequence[SourceFile]


def run_report(contents: RunContents) -> str:
    run, profile = contents.run, contents.profile
    metrics = run_parts.metric_names(run)[:_MOST_METRICS]
    # The fit that the figures describe is found through the epochs, which are about to be cut.
    shown = {"epochs": run.epochs[-_MOST_EPOCHS:], "fits": [fit] if (fit := run.timed_fit) else []}
    return fill_standalone(
        "run/report.html",
        _figures(contents, metrics),
        run=run.model_copy(update=shown),
        filled=run_parts.filled_parts(run),
        metrics=metrics,
        timed=profile and run_parts.timed_lines(profile, contents.sources, whole=False),
    )


def _figures(contents: RunContents, metrics: list[str]) -> dict[str, Figure]:
    run = contents.run
    logs = [(epoch.stage, epoch.metrics) for epoch in run.epochs]
    figures = {
        f"metric-{number}": metric_figure(logs, name, "light")
        for number, name in enumerate(metrics, 1)
    }
    if run.source == "log":
        return figures | {"epoch-times": epoch_times_figure(run.epochs, run.device_kind, "light")}
    bars = breakdown.spread(run.epochs)
    if going := run.evidence.epoch_so_far:
        bars.append((run.epochs_done + 1, going))
    figures["breakdown"] = breakdown.breakdown_figure(bars, run.device_kind, "light", compact=True)
    samples, steps = contents.samples.thin(load.POINTS), contents.steps.thin(load.POINTS)
    marks = load.EpochMarks.of(run.epochs)
    return figures | {"load": load.run_figure(run, samples, steps, marks, "light")}
