import pytest

from fitscope import units
from fitscope.analysis.comparison import compare
from fitscope.analysis.forecast import job_seconds_left
from fitscope.analysis.timing import summarise
from fitscope.recording.measurements import Epoch
from fitscope.schemas import RunBrief


def epochs(*seconds, **fields):
    fields = {"fit": 1, "samples": 600, **fields}
    return [Epoch(epoch=n, seconds=s, warmup=n == 1, **fields) for n, s in enumerate(seconds, 1)]


def run(batch_size, *seconds, device="cpu", status="succeeded", samples=600, **fields):
    return RunBrief(
        **summarise(epochs(*seconds, samples=samples)).model_dump(),
        **{"id": "r", "name": "n", "created_at": 0, "epochs_done": len(seconds), **fields},
        status=status,
        device=device,
        device_kind=device,
        batch_size=batch_size,
        overrides={"batch_size": batch_size},
    )


def test_the_headline_is_the_median_after_warm_up():
    cut_short = Epoch(fit=1, epoch=5, seconds=0.1, partial=True)
    timing = summarise([*epochs(50, 2, 9, 3), cut_short])
    assert (timing.epoch_seconds, timing.samples_per_second, timing.warmup_seconds) == (3, 200, 50)


def test_warm_up_alone_gives_no_figure():
    assert (summarise(epochs(50)).epoch_seconds, summarise([]).epoch_seconds) == (None, None)


def test_two_models_epochs_are_not_mixed():
    timing = summarise(epochs(9, 1, 1, 1) + epochs(20, 10, stage=2, fit=2))
    assert (timing.epoch_seconds, timing.stage, timing.stages) == (10, 2, 2)


def test_two_batch_sizes_are_not_mixed_and_uneven_epochs_are_flagged():
    later = [each.model_copy(update={"warmup": False}) for each in epochs(1, 1, 1, batch_size=256)]
    timing = summarise(epochs(9, 5, 5, batch_size=8) + later)
    assert (timing.epoch_seconds, timing.steady_epochs, timing.stages) == (5, 2, 2)
    assert not timing.samples_vary
    assert summarise(epochs(9, 5) + epochs(9, 1, samples=100)).samples_vary


def test_a_run_that_was_only_stopped_still_counts():
    stopped = [
        run(8, 9, 2, status="cancelled"),
        run(64, 9, 1, status="failed", error_kind="time_limit"),
    ]
    assert [cell.epoch_seconds for cell in compare(stopped).cells] == [2, 1]


def test_a_cell_is_the_median_of_its_successful_repeats():
    runs = [run(8, 9, 2, 2), run(8, 9, 4, 4), run(8, 9, 3, 3), run(8, 9, 50, status="failed")]
    (cell,) = compare(runs).cells
    assert (cell.epoch_seconds, cell.epoch_seconds_min, cell.epoch_seconds_max) == (3, 2, 4)
    assert (cell.repeats, cell.samples_per_second) == (3, 200)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (run(64, 5, 0.9, 1.1), "CPU at batch 64 trained 600 samples a second, 4.0 times"),
        (run(64, 5, 2, 4), "No clear difference"),
        (run(64, 5, 1), "No clear difference"),
    ],
)
def test_the_summary_claims_only_what_the_spreads_allow(other, words):
    assert words in compare([run(8, 9, 3, 5), other]).summary


def test_there_is_no_summary_before_the_end_or_from_a_diverged_run():
    assert compare([run(8, 9, 3, 5), run(64, 5, 1, 1.1, status="running")]).summary is None
    assert compare([run(8, 9, 3, 5), run(64, 5, 1, 1.1, diverged=True)]).summary is None


def test_cells_that_did_different_work_are_flagged():
    assert "different amounts" in compare([run(8, 9, 3), run(64, 9, 3, samples=4800)]).notes[0]


def test_time_left_needs_a_run_on_each_device_to_judge_by():
    done = run(8, 1, started_at=10, ended_at=40)
    waiting = [run(8, status="queued"), run(64, status="queued")]
    assert job_seconds_left([done, *waiting], now=50) == 60
    assert job_seconds_left([done, run(8, device="gpu", status="queued")], now=50) is None


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(None, "–"), (0.00042, "420 µs"), (0.9999, "1.00 s"), (12.345, "12.3 s"), (3700, "1 h 1 min")],
)
def test_durations_read_well(seconds, text):
    assert units.duration(seconds) == text
