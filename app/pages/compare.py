"""Any jobs and runs side by side, and a script's history."""

from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy.orm import Session

from fitscope.app.access.people import Asker
from fitscope.app.context import AppContext
from fitscope.app.jobs import runs_to_compare
from fitscope.app.jobs.runs_to_compare import Selection, Target
from fitscope.app.pages.rendering import render
from fitscope.app.runs.history import WhichScript, history_of
from fitscope.rendering import comparison_export

router = APIRouter()


@router.get("/compare")
def compare_page(
    context: AppContext, request: Request, selection: Annotated[Selection, Query()]
) -> Response:
    if not selection.id:
        return render(request, "compare.html", {"compared": None})
    with context.database.read() as session:
        values = comparison_values(session, selection.id, selection)
    return render(request, "compare.html", values)


@router.get("/history")
def history_page(
    context: AppContext, request: Request, person: Asker, which: Annotated[WhichScript, Query()]
) -> Response:
    with context.database.read() as session:
        return render(request, "history.html", {"history": history_of(session, which, person.name)})


def comparison_values(session: Session, ids: Sequence[str], target: Target) -> dict[str, Any]:
    """What `comparison.html` needs."""
    compared = runs_to_compare.compare_ids(session, ids, target)
    chosen = target.model_dump(include={"metric", "target"}, exclude_none=True)
    return {
        "compared": compared,
        "curves": comparison_export.load_curves(compared),
        "ids": ids,
        "target": target,
        "query": urlencode({"id": ids, **chosen}, doseq=True),
    }
