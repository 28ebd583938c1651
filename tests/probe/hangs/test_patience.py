"""How long a training may go without a step."""

import pytest

from fitscope.probe.hangs.patience import Patience


def stepping(step_seconds=0.01):
    patience = Patience(45)
    for step in range(3):
        patience.follow(
            {"fit": 1, "epoch": 1, "step": step, "elapsed_seconds": step * step_seconds}
        )
    return patience


def seconds_until_hung(patience, cpu=0.02, most=5000, is_saving=False, runs_model=False):
    for second in range(1, most + 1):
        used = cpu(second) if callable(cpu) else cpu
        patience.pass_time(1, used, is_saving=is_saving, runs_model=runs_model)
        if patience.waits_too_long or patience.works_too_long:
            return second
    return None


@pytest.mark.parametrize(
    ("doing", "seconds"),
    [
        pytest.param({}, 46, id="waiting"),
        pytest.param({"cpu": lambda second: 0.5 * (second == 20)}, 46, id="a moment's work"),
        pytest.param({"runs_model": True}, 46, id="waiting inside a framework"),
        pytest.param({"cpu": 1}, 901, id="spinning"),
        pytest.param({"is_saving": True}, 901, id="a slow checkpoint"),
        pytest.param({"cpu": 1, "runs_model": True}, None, id="a long validation by hand"),
    ],
)
def test_after_quick_steps(doing, seconds):
    assert seconds_until_hung(stepping(), **doing) == seconds


def test_before_the_first_step_only_a_long_wait_is_a_hang():
    assert seconds_until_hung(Patience(45), cpu=1) is None
    assert seconds_until_hung(Patience(45)) == 181


def test_slow_steps_and_earlier_waits_lengthen_it_but_a_compilation_does_not():
    assert seconds_until_hung(stepping(4)) == 201

    waited, compiled = stepping(), Patience(45)
    assert seconds_until_hung(waited, most=30) is None
    assert seconds_until_hung(compiled, cpu=1, most=600) is None
    for each in (waited, compiled):
        each.follow({"fit": 1, "epoch": 2, "step": 1, "elapsed_seconds": 600})
    assert (seconds_until_hung(waited), seconds_until_hung(compiled)) == (151, 46)
