"""Which changes of pace count as a sharp slowdown."""

import pytest

from fitscope.recording.measurements import Epoch, Progress
from fitscope.runs.slowdown import SlowdownWatch


def after(*epochs):
    """Each is its seconds, or its fields. The watch is stored between them, as on a server."""
    watch = SlowdownWatch()
    for number, each in enumerate(epochs, start=1):
        fields = each if isinstance(each, dict) else {"seconds": each}
        watch.add_epoch(Epoch(**{"fit": 1, "epoch": number, "warmup": number == 1} | fields))
        watch = SlowdownWatch(**watch.model_dump(exclude_defaults=True))
    return watch.found


def test_three_slow_epochs_in_a_row_are_one():
    assert after(30, 10, 10, 25, 25) is None
    found = after(30, 10, 10, 25, 25, 25, 10, 90, 90, 90)
    assert (found.of, found.epoch, found.before_seconds, found.after_seconds) == (
        "epoch",
        6,
        10,
        25,
    )


@pytest.mark.parametrize(
    "later",
    [
        pytest.param([19] * 9, id="under twice as long"),
        pytest.param([60, 10] * 9, id="a periodic save"),
        pytest.param([{"seconds": 60, "callbacks": {"ModelCheckpoint": 50}}] * 9, id="checkpoints"),
        pytest.param(
            [{"seconds": 60, "breakdown": {"validation_seconds": 50}}] * 9, id="validation"
        ),
        pytest.param([{"seconds": 60, "stage": 2}] * 9, id="another model"),
        pytest.param([{"seconds": 60, "steps": 600}] * 9, id="more data"),
    ],
)
def test_these_are_none(later):
    assert after(30, 10, 10, 10, *later) is None


def test_epochs_of_milliseconds_must_lose_a_minute():
    assert after(1, *[0.01] * 9, *[0.11] * 500) is None
    assert after(1, *[0.01] * 9, *[0.11] * 700)


@pytest.mark.parametrize(
    ("later", "is_slow"), [([3] * 60, True), ([1] * 99 + [200] * 1 + [1] * 99, False)]
)
def test_a_long_epoch_is_judged_before_it_ends(later, is_slow):
    watch, elapsed = SlowdownWatch(), 0
    for step, seconds in enumerate([300] + [1] * 100 + later, start=1):
        elapsed += seconds
        watch.add_progress(Progress(fit=1, epoch=1, step=step, elapsed_seconds=elapsed))
    assert bool(watch.found) == is_slow
