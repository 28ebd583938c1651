"""The parts of a run: the tabs of its page, and the sections of its report."""

from collections.abc import Sequence
from typing import Any

from fitscope.recording.script_profile import ScriptProfile, SourceFile
from fitscope.runs import flames
from fitscope.runs.listing import list_files
from fitscope.schemas import Run

TABS = {
    "overview": "Overview",
    "load": "Load",
    "lines": "Lines",
    "profile": "Profile",
    "epochs": "Epochs",
    "output": "Output",
    "config": "Config",
    "details": "Details",
}


def filled_parts(run: Run, *, has_output: bool = False, offers_profile: bool = False) -> set[str]:
    """Those with something in them."""
    # Sampling begins with the script, which does not start if its environment cannot be built.
    is_unbuilt = run.is_building or (run.build and run.ended_at and not run.load.samples)
    is_measured = run.attempt and run.source != "log" and not is_unbuilt
    contents = {
        "overview": True,
        "load": is_measured,
        "lines": run.evidence.lines,
        "profile": run.diagnosis.step_parts
        or run.evidence.profile
        or run.overrides.profile
        or offers_profile,
        "epochs": run.epochs,
        "output": has_output or run.files,
        "config": run.configs,
        "details": is_measured,
    }
    return {name for name, content in contents.items() if content}


def metric_names(run: Run) -> list[str]:
    """The loss comes first. A metric stands for its `val_` twin too."""
    names = (name.removeprefix("val_") for epoch in run.epochs for name in epoch.metrics)
    return sorted(dict.fromkeys(names), key=lambda name: name != "loss")


def timed_lines(
    profile: ScriptProfile, sources: Sequence[SourceFile], *, whole: bool
) -> dict[str, Any]:
    listings = list_files(profile, sources, whole=whole)
    return {"profile": profile, "flames": flames.lay_out(profile), "listings": listings}
