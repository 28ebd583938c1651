"""Routes that compare any jobs and runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from fitscope.app.access.people import Asker
from fitscope.app.api.downloads import as_attachment
from fitscope.app.context import AppContext
from fitscope.app.jobs import runs_to_compare
from fitscope.app.jobs.runs_to_compare import Selection
from fitscope.app.runs import run_queries
from fitscope.app.runs.history import WhichScript, history_of
from fitscope.app.store import series
from fitscope.comparison import Comparison
from fitscope.comparison.history import History
from fitscope.rendering import comparison_export
from fitscope.runs.series import Series
from fitscope.schemas import Run

router = APIRouter(tags=["comparisons"])

_REPORT_POINTS = 300


@router.get("/comparison")
def compare_any(context: AppContext, selection: Annotated[Selection, Query()]) -> Comparison:
    """Compare up to 1,000 runs. Each of `cells` is a configuration: one job, device and setup."""
    with context.database.read() as session:
        return runs_to_compare.compare_ids(session, selection.id, selection).comparison


@router.get("/comparison/report.{form}", response_class=Response)
def export_comparison(
    context: AppContext, form: comparison_export.Form, selection: Annotated[Selection, Query()]
) -> Response:
    """The comparison as a self-contained page, as CSV, or as JSON with its runs."""
    with context.database.read() as session:

        def samples_of(run: Run) -> Series:
            key = run_queries.latest_attempt_key(session, run_queries.find_row(session, run.id))
            return series.read(session, series.run_samples(key), _REPORT_POINTS, None, None)

        compared = runs_to_compare.whole_runs(session, selection.id, selection)
        text = comparison_export.export(compared, form, samples_of)
    headers = as_attachment(f"fitscope-{selection.id[0]}.{form}")
    return Response(text, headers=headers, media_type=comparison_export.MEDIA_TYPES[form])


@router.get("/history")
def get_history(
    context: AppContext, person: Asker, which: Annotated[WhichScript, Query()]
) -> History:
    """Whether a script has become slower, from the newest 1,000 runs of its owner and project."""
    with context.database.read() as session:
        return history_of(session, which, person.name)
