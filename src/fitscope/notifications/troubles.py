"""What is said while a run goes on: that its loss is NaN, that it has slowed, or that it hangs."""

from fitscope import units
from fitscope.notifications.endings import identify, link_to
from fitscope.notifications.message import Message
from fitscope.runs.fold import RunState
from fitscope.schemas import Run

_MOST_HANGS = 3


def find_troubles(state: RunState, *, is_trial: bool) -> list[str]:
    """Each name is told once. A trial tells only of a hang, which keeps its job from ending."""
    hangs = state.details.evidence.hangs
    hang = hangs[-1].number if hangs and not hangs[-1].is_over else 0
    if is_trial:
        return ["hang"] * bool(hang)
    found = {
        "nan": state.headline.diverged,
        "slowdown": state.headline.slowing.found,
        f"hang-{hang}": 0 < hang <= _MOST_HANGS,
    }
    return [name for name, is_found in found.items() if is_found]


def is_trouble(event: str) -> bool:
    return event.startswith(("nan", "slowdown", "hang"))


def of_trouble(trouble: str, run: Run, server: str | None) -> Message | None:
    """None if the run does not have it, or has it no longer."""
    words = {"nan": _describe_nan, "slowdown": _describe_slowdown}.get(trouble, _describe_hang)(run)
    if not words:
        return None
    title, *lines = words
    return Message.of(title, [*lines, identify(run, server)], link_to(run, server), "warning")


def _describe_nan(run: Run) -> list[str]:
    if not run.diverged:
        return []
    epochs = filter(None, [*run.epochs, run.evidence.epoch_so_far])
    broken = (
        (e.epoch, *item) for e in epochs for item in e.non_finite.items() if "loss" in item[0]
    )
    if (first := next(broken, None)) is None:
        return [f"The loss of {run.name} is NaN or infinite"]
    epoch, name, value = first
    lines = [f"The loss of {run.name} is {value}", f"In epoch {epoch:,}, {name} became {value}."]
    return lines + ["The run goes on until you stop it."] * (run.status == "running")


def _describe_slowdown(run: Run) -> list[str]:
    if (slow := run.slowdown) is None:
        return []
    what = "an epoch's training" if slow.of == "epoch" else "a step"
    factor = units.number(slow.after_seconds / slow.before_seconds, 2)
    lines = [
        f"{run.name} has slowed down",
        f"By epoch {slow.epoch:,}, {what} took {factor}× as long: "
        f"{units.duration(slow.after_seconds)}, up from {units.duration(slow.before_seconds)}.",
    ]
    return lines + [run.diagnosis.summary] * (run.diagnosis.state == "problem")


def _describe_hang(run: Run) -> list[str]:
    found = next((e for e in run.findings if e.id == "hang" and e.severity == "problem"), None)
    if found is None:
        return []
    where = found.place and f" at {found.place.file}, {found.cell or f'line {found.place.line}'}"
    verb = "hangs" if run.status == "running" else "hung"
    return [f"{run.name} {verb}{where or ''}", found.evidence, found.fix]
