"""The probe changes no result, and counts the work rightly, however a model is fed."""

import sys

import pytest

from tests.probe.parity import WORK, Runs
from tests.support.environments import other_python

pytestmark = pytest.mark.timeout(900)  # The first test waits for every case to be trained.

NEEDS_TENSORFLOW = {
    *("dataset", "unknown_length", "images", "grouped_unknown_length"),
    *("own_step", "grouped_own_step", "mirrored"),
}
WITH_TENSORFLOW = [case for case in WORK if case != "data_loader"]
CASES = {
    "tensorflow": WITH_TENSORFLOW,
    "keras2": [case for case in WITH_TENSORFLOW if case != "grouped_unknown_length"],  # it refuses
    # JAX must not be forked, and `xla` is what it does anyway.
    "jax": [
        case
        for case in WITH_TENSORFLOW
        if case not in {*NEEDS_TENSORFLOW, "py_dataset_with_processes", "xla"}
    ],
}
THROUGH_CALLBACK = ["arrays", "generator", "grouped_steps", "two_fits", "stopped", "meddled"]
EVERY_CASE = [
    (framework, way, case)
    for framework, cases in CASES.items()
    for way, chosen in (("runner", cases), ("callback", THROUGH_CALLBACK))
    for case in chosen
]
WAYS = ["runner", "callback"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {
        framework: Runs(
            tmp_path_factory,
            cases,
            THROUGH_CALLBACK,
            calibrated=framework == "jax",  # test_calibration.py has the others
            python=sys.executable if framework == "tensorflow" else other_python(framework),
            KERAS_BACKEND=backend_of(framework),
        )
        for framework, cases in CASES.items()
    }


def backend_of(framework):
    return "jax" if framework == "jax" else "tensorflow"


@pytest.mark.parametrize(("framework", "way", "case"), EVERY_CASE)
def test_results_are_bit_identical_and_the_work_is_counted(runs, framework, way, case):
    # Keras 2 fetches inside the graph, and a custom step keeps no count of samples.
    uncounted = (framework, case) == ("keras2", "own_step")
    runs[framework].assert_parity(case, way, [(7, None), (7, None)] if uncounted else None)


@pytest.mark.parametrize(("framework", "way", "case"), EVERY_CASE)
def test_epochs_are_described(runs, framework, way, case):
    first, *later = epochs = runs[framework].epochs(case, way)
    in_the_graph = framework == "keras2" or (framework == "tensorflow" and "grouped" in case)
    assert {epoch.breakdown.input_seconds is None for epoch in epochs} == {in_the_graph}
    assert (first.batch_size, first.warmup, first.partial) == (16, True, False)
    for epoch in later:
        assert epoch.batch_size == 16
        assert epoch.warmup == ((way, case) == ("callback", "two_fits"))  # a run of its own
        assert epoch.partial == (case in ("runs_out", "stopped"))


@pytest.mark.parametrize("framework", CASES)
@pytest.mark.parametrize("case", THROUGH_CALLBACK)
def test_the_callback_describes_a_fit_as_the_runner_does(runs, framework, case):
    by_runner, by_callback = (runs[framework].fit(case, way) for way in WAYS)
    settings = by_callback.settings.model_dump()
    settings["callbacks"].remove("Callback")
    assert settings == by_runner.settings.model_dump()
    assert by_callback.weights_device == by_runner.weights_device == "CPU:0"
    assert by_callback.model.parameters == by_runner.model.parameters == 5


def test_jax_was_calibrated_where_it_is_compared(runs):
    events = runs["jax"].outcomes["runner"].of("evidence")
    first, with_eager = (event.calibration for event in events if event.calibration)
    assert (list(first.flops_per_second), first.eager_seconds_per_variable) == (["float32"], None)
    assert 0 < first.fetch_seconds < first.step_seconds
    assert with_eager.eager_seconds_per_variable > 0


def test_asynchronous_dispatch_was_on_where_it_is_compared(runs):
    assert runs["jax"].result("arrays")["asynchronous"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("framework", CASES)
def test_metrics_are_those_of_the_history(runs, framework, way):
    history = runs[framework].result("meddled")["history"]
    recorded = [epoch.metrics for epoch in runs[framework].epochs("meddled", way)]
    assert {name: [row[name] for row in recorded] for name in ("loss", "extra")} == history


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("framework", CASES)
def test_only_the_fits_own_validation_counts_as_validation(runs, framework, way):
    arrays, grouped, meddled = (
        runs[framework].epochs(case, way) for case in ("arrays", "grouped_steps", "meddled")
    )
    assert [epoch.validation_samples for epoch in arrays] == [None, 20]
    assert [epoch.validation_samples for epoch in grouped] == [100, 100]
    assert [epoch.breakdown.validation_seconds for epoch in meddled] == [0, 0]


@pytest.mark.parametrize("framework", CASES)
def test_only_the_scripts_own_calls_are_counted(runs, framework):
    calls = runs[framework].outcomes["runner"].of("calls")[-1].calls
    assert {name: call.count for name, call in calls.items()} == {
        "train_on_batch": 2,
        "evaluate": 2,
    }


@pytest.mark.parametrize("framework", CASES)
def test_tracing_is_seen_in_the_first_epoch_only(runs, framework):
    first, second = runs[framework].epochs("generator")
    assert first.traces >= 1
    assert first.breakdown.compile_seconds > 0
    assert (second.traces, second.breakdown.compile_seconds) == (0, 0)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("framework", CASES)
def test_the_probe_has_nothing_to_say(runs, framework, way):
    probed, fits = runs[framework].outcomes[way], runs[framework].fit_numbers(way)
    is_bare = way == "callback" and framework != "tensorflow"  # fitscope is only on the path
    notices = [notice.partition(",")[0] for notice in probed.notices]
    assert notices == ["The load was not sampled"] * len(fits) * is_bare
    assert probed.stderr.count("fitscope:") == len(fits) * (way == "callback")  # its summary
    assert [event.fit for event in probed.of("fit_end")] == list(fits)
    endings = [event.status for event in probed.of("end")]
    assert endings == (["succeeded"] * len(fits) if way == "callback" else [])
    values = probed.of("environment")[-1].values
    assert values["backend"] == backend_of(framework)
    assert ("tensorflow" in values["versions"]) == (framework != "jax")
    assert values["versions"]["keras"][0] == ("2" if framework == "keras2" else "3")


def test_queued_steps_are_not_timed_when_a_compilation_hides_the_queue(runs):
    # The short last batch compiles again, while JAX is still running the steps before it.
    assert runs["jax"].epochs("generator")[0].step_median_seconds is None
    assert runs["tensorflow"].epochs("generator")[0].step_median_seconds > 0
    reports = runs["jax"].outcomes["runner"].of("progress")
    first = [report for report in reports if (report.fit, report.epoch) == (1, 1)]
    assert {report.step_seconds for report in first} == {None}


@pytest.mark.parametrize("framework", ["tensorflow", "keras2"])
def test_fits_are_described(runs, framework):
    fit = runs[framework].fit
    kinds = ("arrays", "data_frames", "dataset", "py_dataset_with_workers", "images", "generator")
    described = [fit(case).settings.input_kind for case in kinds]
    assert described == ["arrays", "arrays", "tf.data", "PyDataset", "PyDataset", "generator"]
    assert fit("mirrored").weights_device == "CPU:0,CPU:1"
    assert fit("unknown_length").settings.steps_per_epoch is None
    assert fit("grouped_steps").settings.steps_per_execution == 4
    assert [fit(case).settings.jit_compile for case in ("arrays", "xla")] == [False, True]
    assert fit("eager").settings.run_eagerly
    assert fit("own_compile").settings.optimizer == "Adam"
    late = fit("subclassed_with_dicts")  # it has no weights until its first step
    assert (late.model.parameters, late.weights_device) == (5, "CPU:0")
