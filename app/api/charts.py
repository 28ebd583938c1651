"""Routes for the pages' figures, as Plotly JSON."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from fitscope.app.access.people import Asker
from fitscope.app.api.samples import Window
from fitscope.app.context import AppContext
from fitscope.app.devices import device_queries
from fitscope.app.jobs import runs_to_compare
from fitscope.app.jobs.runs_to_compare import Selection
from fitscope.app.runs import run_queries
from fitscope.app.runs.history import WhichScript, history_of
from fitscope.app.runs.run_queries import find_attempt
from fitscope.app.store import epoch_rows, series
from fitscope.charts import breakdown, load
from fitscope.charts.by_epoch import epoch_times_figure, metric_figure
from fitscope.charts.comparison import Name, comparison_figure
from fitscope.charts.history import history_figure
from fitscope.charts.theme import Figure, Theme
from fitscope.recording.evidence import Evidence

router = APIRouter(tags=["charts"])


class PlotlyFigure(BaseModel):
    """Pass it to `plotly.graph_objects.Figure`, or to `Plotly.newPlot`."""

    data: list[dict[str, Any]]
    layout: dict[str, Any]


class RunLoadQuery(Window):
    theme: Theme = "light"
    compact: bool = Field(False, description="Only the first panel.")


class HistoryQuery(WhichScript):
    theme: Theme = "light"


class ComparisonQuery(Selection):
    theme: Theme = "light"


class DeviceLoadQuery(Window):
    theme: Theme = "light"
    minutes: float = Field(
        5,
        gt=0,
        le=device_queries.HISTORY_SECONDS / 60,
        description="How far back to go, without a `start`.",
    )


@router.get("/runs/{run_id}/charts/load", response_model=PlotlyFigure)
def chart_run_load(
    context: AppContext, run_id: str, query: Annotated[RunLoadQuery, Query()]
) -> Response:
    """Load, step time and memory over time, with the epochs marked."""
    with context.database.read() as session:
        run = run_queries.find_row(session, run_id)
        key = run_queries.latest_attempt_key(session, run)
        window = (load.POINTS, query.start, query.end)
        samples = series.read(session, series.run_samples(key), *window)
        steps = series.read(session, series.run_steps(key), *window)
        marks = epoch_rows.marks(session, key, load.MOST_MARKS, query.start, query.end)
    return _send(load.run_figure(run, samples, steps, marks, query.theme, compact=query.compact))


@router.get("/runs/{run_id}/charts/epochs", response_model=PlotlyFigure)
def chart_epoch_times(context: AppContext, run_id: str, theme: Theme = "light") -> Response:
    """A run's epoch times, as a Plotly figure."""
    with context.database.read() as session:
        run = run_queries.find_row(session, run_id)
        timings = epoch_rows.timings(session, run_queries.latest_attempt_key(session, run))
    return _send(epoch_times_figure(timings, run.device_kind, theme))


@router.get("/runs/{run_id}/charts/breakdown", response_model=PlotlyFigure)
def chart_breakdown(
    context: AppContext, run_id: str, theme: Theme = "light", compact: bool = False
) -> Response:
    """Where each epoch's time went, as stacked bars."""
    with context.database.read() as session:
        run = run_queries.find_row(session, run_id)
        attempt = find_attempt(session, run, run.attempt)
        found = epoch_rows.spread(session, attempt.key, breakdown.MOST_BARS) if attempt else []
        so_far = Evidence(**attempt.evidence).epoch_so_far if attempt else None
    going = [(run.live.get("epochs_done", 0) + 1, so_far)] if so_far else []
    return _send(
        breakdown.breakdown_figure([*found, *going], run.device_kind, theme, compact=compact)
    )


@router.get("/runs/{run_id}/charts/metric", response_model=PlotlyFigure)
def chart_metric(
    context: AppContext, run_id: str, name: str = "loss", theme: Theme = "light"
) -> Response:
    """One of Keras' metrics by epoch, with its `val_` counterpart."""
    with context.database.read() as session:
        key = run_queries.latest_attempt_key(session, run_queries.find_row(session, run_id))
        metrics = epoch_rows.metrics(session, key, (name, f"val_{name}"))
    return _send(metric_figure(metrics, name, theme))


@router.get("/comparison/charts/{name}", response_model=PlotlyFigure)
def chart_comparison(
    context: AppContext, name: Name, query: Annotated[ComparisonQuery, Query()]
) -> Response:
    """One chart of a comparison of any jobs and runs, as a Plotly figure."""
    with context.database.read() as session:
        found = runs_to_compare.compare_ids(session, query.id, query, need_epochs=name == "quality")
    return _send(comparison_figure(name, found.comparison, found.runs, query.theme))


@router.get("/jobs/{job_id}/charts/{name}", response_model=PlotlyFigure)
def chart_job(context: AppContext, job_id: str, name: Name, theme: Theme = "light") -> Response:
    """One chart of a job's comparison, as a Plotly figure."""
    return chart_comparison(context, name, ComparisonQuery(id=[job_id], theme=theme))


@router.get("/history/chart", response_model=PlotlyFigure)
def chart_history(
    context: AppContext, person: Asker, query: Annotated[HistoryQuery, Query()]
) -> Response:
    """A script's timings over its history, as a Plotly figure."""
    with context.database.read() as session:
        return _send(history_figure(history_of(session, query, person.name), query.theme))


@router.get("/devices/{device_id}/charts/load", response_model=PlotlyFigure)
def chart_device_load(
    context: AppContext, device_id: str, query: Annotated[DeviceLoadQuery, Query()]
) -> Response:
    """A device's recent load, as a Plotly figure."""
    start = time.time() - 60 * query.minutes if query.start is None else query.start
    with context.database.read() as session:
        device = device_queries.find(session, device_id)
        stream = series.device_samples(device.id)
        samples = series.read(session, stream, load.POINTS, start, query.end)
    figure = load.load_figure(load.device_panels(device.kind), samples, query.theme)
    figure["layout"]["meta"]["window_seconds"] = 60 * query.minutes
    return _send(figure)


def _send(figure: Figure) -> Response:
    return Response(to_json(figure), media_type="application/json")
