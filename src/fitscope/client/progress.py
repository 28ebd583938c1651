"""Shows how far a job or a run has got, while it is waited for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from fitscope import units
from fitscope.schemas import Job, RunBrief
from fitscope.terminal import plain

Show = Callable[[Job | RunBrief], None]


@contextmanager
def progress_display() -> Iterator[Show]:
    """A bar in a terminal or a notebook. In a log, a line for each epoch."""
    console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    if not (console.is_terminal or console.is_jupyter):
        last = ""

        def log(item: Job | RunBrief) -> None:
            nonlocal last
            if (text := describe(item)) != last:
                console.print(last := text, soft_wrap=True)

        yield log
        return
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, refresh_per_second=4) as progress:
        task = progress.add_task("", total=1)

        def draw(item: Job | RunBrief) -> None:
            left = item.seconds_left
            text = describe(item) + (f", about {units.rough_duration(left)} left" if left else "")
            done = 1 if item.status == "succeeded" else item.fraction_done
            progress.update(task, completed=done, description=text)

        yield draw


def describe(item: Job | RunBrief) -> str:
    if not isinstance(item, Job):
        return plain(f"{item.name}: {_activity(item)}")
    active = sorted(
        (run for run in item.runs if run.status in ("running", "queued")),
        key=lambda run: run.status != "running",
    )
    if not active:
        return plain(f"{item.name}: {item.status}")
    return plain(
        f"{item.name}: run {item.runs_done + 1} of {len(item.runs)}, {_activity(active[0])}"
    )


def _activity(run: RunBrief) -> str:
    if run.status == "queued":
        return run.waiting_for or f"number {run.queue_position} in the queue"
    if run.is_building:
        return "building its environment"
    if run.progress is None:
        return run.status
    planned = f" of {run.progress.epochs:,}" if run.progress.epochs else ""
    return f"epoch {run.progress.epoch:,}{planned}"
