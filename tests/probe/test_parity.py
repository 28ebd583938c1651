"""The probe changes no result, and counts the work rightly, however a model is fed."""

import json

import pytest

from tests.probe.harness import BOOT, SCRIPTS, Process, write_spec

WHOLE = [(7, 100), (7, 100)]
# The steps and samples of each epoch.
WORK = {
    "arrays": [(5, 80), (5, 80)],
    "subclassed_with_dicts": WHOLE,
    "dataset": WHOLE,
    "unknown_length": WHOLE,
    "py_dataset_with_workers": WHOLE,
    "py_dataset_with_processes": WHOLE,
    "generator": WHOLE,
    "runs_out": [(5, 80), (2, 20)],
    "grouped_steps": WHOLE,
    "grouped_unknown_length": WHOLE,
    "own_step": WHOLE,
    "grouped_own_step": [(7, None), (7, None)],
    "eager": WHOLE,
    "xla": WHOLE,
    "mirrored": WHOLE,
    "stopped": [(7, 100), (3, 48)],
    "meddled": WHOLE,
}
CASES = {
    "tensorflow": list(WORK),
    "jax": ["arrays", "generator", "runs_out", "grouped_steps", "stopped", "meddled"],
}
EVERY_CASE = [(backend, case) for backend, cases in CASES.items() for case in cases]


class Pair:
    """One bare and one probed run of the same cases."""

    def __init__(self, folders, backend, cases, **options):
        self._cases = cases
        script = SCRIPTS / "many_inputs.py"
        bare, probed = folders.mktemp("bare"), folders.mktemp("probed")
        spec = write_spec(probed, "", script=str(script), args=cases)
        processes = [
            Process(bare, [script, *cases], KERAS_BACKEND=backend, **options),
            Process(probed, [BOOT, "spec.json"], spec["journal"], KERAS_BACKEND=backend, **options),
        ]
        self.bare, self.probed = (process.outcome() for process in processes)
        assert self.bare.code == 0, self.bare.stderr
        assert self.probed.code == 0, self.probed.stderr

    def results(self, case):
        index = self._cases.index(case)
        return [
            json.loads(run.stdout.splitlines()[index])[case] for run in (self.bare, self.probed)
        ]

    def epochs(self, case):
        return self.probed.epochs_of(self._cases.index(case) + 1)

    def fit(self, case):
        return self.probed.fit(self._cases.index(case) + 1)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return {name: Pair(tmp_path_factory, name, cases) for name, cases in CASES.items()}


@pytest.mark.parametrize(("backend", "case"), EVERY_CASE)
def test_results_are_bit_identical_and_the_model_is_left_as_it_was(pairs, backend, case):
    bare, probed = pairs[backend].results(case)
    assert probed == bare


@pytest.mark.parametrize(("backend", "case"), EVERY_CASE)
def test_work_is_counted(pairs, backend, case):
    epochs = pairs[backend].epochs(case)
    assert [(epoch.steps, epoch.samples) for epoch in epochs] == WORK[case]
    assert [epoch.batch_size for epoch in epochs] == [16, 16]
    assert [epoch.warmup for epoch in epochs] == [True, False]
    assert [epoch.partial for epoch in epochs] == [False, case in ("runs_out", "stopped")]
    by_the_callback = 2 if case == "meddled" else 0
    bare, _ = pairs[backend].results(case)
    assert sum(epoch.steps for epoch in epochs) == bare["updates"] - by_the_callback


@pytest.mark.parametrize(("backend", "case"), EVERY_CASE)
def test_parts_sum_to_the_epoch(pairs, backend, case):
    fetch_is_in_the_graph = backend == "tensorflow" and case.startswith("grouped")
    for epoch in pairs[backend].epochs(case):
        parts = epoch.breakdown.model_dump().values()
        assert sum(part or 0 for part in parts) == pytest.approx(epoch.seconds, abs=1e-6)
        assert sum(epoch.callbacks.values()) == pytest.approx(epoch.breakdown.callback_seconds)
        assert (epoch.breakdown.input_seconds is None) == fetch_is_in_the_graph


@pytest.mark.parametrize("backend", CASES)
def test_metrics_are_those_of_the_history(pairs, backend):
    bare, _ = pairs[backend].results("meddled")
    recorded = [epoch.metrics for epoch in pairs[backend].epochs("meddled")]
    assert {name: [row[name] for row in recorded] for name in ("loss", "extra")} == bare["history"]


@pytest.mark.parametrize("backend", CASES)
def test_only_the_fits_own_validation_counts_as_validation(pairs, backend):
    pair = pairs[backend]
    assert [epoch.validation_samples for epoch in pair.epochs("arrays")] == [None, 20]
    assert [epoch.validation_samples for epoch in pair.epochs("grouped_steps")] == [100, 100]
    assert [epoch.breakdown.validation_seconds for epoch in pair.epochs("meddled")] == [0, 0]


@pytest.mark.parametrize("backend", CASES)
def test_tracing_is_seen_in_the_first_epoch_only(pairs, backend):
    first, second = pairs[backend].epochs("generator")
    assert first.traces >= 1
    assert first.breakdown.compile_seconds > 0
    assert (second.traces, second.breakdown.compile_seconds) == (0, 0)


@pytest.mark.parametrize("backend", CASES)
def test_the_probe_has_nothing_to_say(pairs, backend):
    probed = pairs[backend].probed
    assert probed.notices == []
    assert "fitscope" not in probed.stderr
    assert probed.of("environment")[-1].values["backend"] == backend
    assert [event.fit for event in probed.of("fit_end")] == list(range(1, len(CASES[backend]) + 1))
    assert pairs[backend].fit("arrays").weights_device == "CPU:0"


def test_queued_steps_are_not_timed_when_a_compilation_hides_the_queue(pairs):
    # The short last batch compiles again, while JAX is still running the steps before it.
    first = {backend: pair.epochs("generator")[0] for backend, pair in pairs.items()}
    assert first["jax"].step_median_seconds is None
    assert first["tensorflow"].step_median_seconds > 0
    reports = pairs["jax"].probed.of("progress")
    assert {report.step_seconds for report in reports if report.epoch == 1} == {None}


def test_fits_are_described(pairs):
    fit = pairs["tensorflow"].fit
    kinds = ("arrays", "dataset", "py_dataset_with_workers", "generator")
    described = [fit(case).settings.input_kind for case in kinds]
    assert described == ["arrays", "tf.data", "PyDataset", "generator"]
    assert fit("mirrored").weights_device == "CPU:0,CPU:1"
    assert fit("unknown_length").settings.steps_per_epoch is None
    assert fit("grouped_steps").settings.steps_per_execution == 4
    assert [fit(case).settings.jit_compile for case in ("arrays", "xla")] == [False, True]
    assert fit("eager").settings.run_eagerly
    late = fit("subclassed_with_dicts")  # it has no weights until its first step
    assert (late.model.parameters, late.weights_device) == (5, "CPU:0")
