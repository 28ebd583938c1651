"""A stored run's report, to take away."""

from sqlalchemy.orm import Session

from fitscope.app.runs import run_queries, script_lines
from fitscope.app.store import series
from fitscope.charts import load
from fitscope.rendering.run_report import RunContents, run_report


def export_run(session: Session, run_id: str) -> str:
    row, secrets = run_queries.find_with_secrets(session, run_id)
    (run,) = run_queries.whole(session, [row])
    key = run_queries.latest_attempt_key(session, row)
    contents = RunContents(
        run,
        series.read(session, series.run_samples(key), load.POINTS, None, None),
        series.read(session, series.run_steps(key), load.POINTS, None, None),
        script_lines.read_profile(session, row, secrets) if run.evidence.lines else None,
        script_lines.read_sources(session, row, secrets),
    )
    return run_report(contents)
