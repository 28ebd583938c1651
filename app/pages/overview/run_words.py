"""What tells a run from the others of its job."""

from fitscope.comparison import ratio_text
from fitscope.proving import proving_text
from fitscope.schemas import RunBrief
from fitscope.tuning import tuning_text


def describe_settings(run: RunBrief) -> str:
    """Empty where the job changed nothing."""
    overrides = run.overrides
    if overrides.experiment:
        return tuning_text.describe_run(run)
    if overrides.proving:
        return proving_text.describe_run(run)
    batch = [f"batch {overrides.batch_size:,}"] if overrides.batch_size else []
    repeat = [f"repeat {run.repeat}"] if run.repeat > 1 else []
    return ", ".join([*batch, *ratio_text.describe_settings(overrides.settings()), *repeat])
