"""A comparison to take away: one self-contained HTML page, CSV or JSON."""

from collections.abc import Callable
from typing import Literal, get_args

from fitscope.charts import load
from fitscope.charts.comparison import Name, comparison_figure
from fitscope.client.table import Table
from fitscope.comparison import ComparedRuns
from fitscope.rendering.standalone import fill_standalone
from fitscope.runs.series import Series
from fitscope.schemas import Run

Form = Literal["html", "csv", "json"]

MEDIA_TYPES = {"html": "text/html", "csv": "text/csv", "json": "application/json"}
_MOST_LOAD_CURVES = 12


def export(
    compared: ComparedRuns, form: Form, samples_of: Callable[[Run], Series | None] | None = None
) -> str:
    if form == "json":
        return compared.model_dump_json(indent=1)
    if form == "csv":
        return Table.of_comparison(compared.comparison).to_csv()
    figures = {
        name: comparison_figure(name, compared.comparison, compared.runs, "light")
        for name in get_args(Name)
    }
    curves = []
    for label, run in load_curves(compared):
        if samples_of and (samples := samples_of(run)):
            panels = load.run_panels(run.device_kind, compact=True)
            figure = load.load_figure(panels, samples, "light", origin=run.started_at)
            figures[f"load-{run.id}"] = figure
            curves.append((label, run))
    title = ", ".join(dict.fromkeys(run.name for run in compared.runs))[:200]
    return fill_standalone("report.html", figures, title=title, compared=compared, curves=curves)


def load_curves(compared: ComparedRuns) -> list[tuple[str, Run]]:
    """The first run of each configuration, once it has ended."""
    ended = {run.id: run for run in compared.runs if run.started_at and run.ended_at}
    firsts = ((cell.label, cell.run_ids[0]) for cell in compared.comparison.cells)
    return [(label, ended[first]) for label, first in firsts if first in ended][:_MOST_LOAD_CURVES]
