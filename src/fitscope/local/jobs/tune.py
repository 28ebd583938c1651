"""`fitscope tune`: runs a tuning's trials here."""

from fitscope.comparison import WholeJob
from fitscope.local.jobs.local_job import LocalJob
from fitscope.recording.overrides import PlannedRun
from fitscope.schemas.tuning import TuneResult
from fitscope.tuning import tuning_text
from fitscope.tuning.procedure import advance
from fitscope.units import rough_duration


def run_tuning(job: LocalJob) -> tuple[WholeJob, TuneResult]:
    planned: PlannedRun | None = job.first_runs()[0]
    budget = rough_duration(job.request.tuning_seconds)
    job.say(f"Tuning {job.script_name} for up to {budget}. Ctrl-C stops.")
    with job.trials:
        while planned:
            job.run(planned)
            result, planned = advance(job.runs)
            line = tuning_text.trial_line(result.trials[-1])
            job.say(f"[{rough_duration(result.seconds_spent)}] {line}")
    return job.to_job(is_cut_short=job.runs[-1].status == "cancelled", result=result), result
