"""Known epochs, printed in each era's form and mangled by each route, read back as they were."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.logs.eras import BATCH, ERAS, Known
from tests.logs.reading import read, times
from tests.logs.routes import ROUTES


@st.composite
def known_epochs(draw):
    """Steps of 1.5 ms to 1 s: past those, an old bar's unit is told by its pace, as docs say."""
    steps = draw(st.integers(8, 20_000))
    seconds = st.integers(max(2, steps // 600), steps)
    return Known(steps, draw(st.lists(seconds, min_size=2, max_size=4)), draw(st.booleans()))


@pytest.mark.parametrize("era", ERAS)
@settings(max_examples=6, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(known=known_epochs())
def test_epochs_survive_every_route(era, known):
    unit, write = ERAS[era]
    raw, numbers = write(known), range(1, len(known.seconds) + 1)
    for route, mangle in ROUTES.items():
        run = read(mangle(raw))
        assert times(run) == known.seconds, route
        assert [(e.stage, e.epoch) for e in run.epochs] == [(1, n) for n in numbers], route
        assert [e.metrics["loss"] for e in run.epochs] == list(map(known.loss, numbers)), route
        (training,) = run.evidence.log.trainings
        count = {"samples": known.steps * BATCH, "steps": known.steps, None: None}[unit]
        assert training.count == count, route
        assert training.batch_size in (None, BATCH), route
        # Without its updates, an old bar does not always say what it counts.
        assert training.unit == unit or (training.unit is None and route != "redirected"), route
