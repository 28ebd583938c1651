"""Trains the cases of `many_inputs.py` bare, under the runner and through `Callback`."""

import json

import pytest

from tests.probe.harness import BOOT, SCRIPTS, Process, runs_in, write_spec

WHOLE = [(7, 100), (7, 100)]
# The steps and samples of each epoch.
WORK = {
    "arrays": [(5, 80), (5, 80)],
    "data_frames": WHOLE,
    "subclassed_with_dicts": WHOLE,
    "dataset": WHOLE,
    "unknown_length": WHOLE,
    "py_dataset_with_workers": WHOLE,
    "py_dataset_with_processes": WHOLE,
    "images": WHOLE,
    "data_loader": WHOLE,
    "generator": WHOLE,
    "finite_generator": [(7, 100)],
    "runs_out": [(5, 80), (2, 20)],
    "grouped_steps": WHOLE,
    "grouped_unknown_length": WHOLE,
    "own_step": WHOLE,
    "own_compile": WHOLE,
    "grouped_own_step": [(7, None), (7, None)],
    "eager": WHOLE,
    "xla": WHOLE,
    "mirrored": WHOLE,
    "two_fits": WHOLE,
    "early_stopping": WHOLE,
    "stopped": [(7, 100), (3, 48)],
    "meddled": WHOLE,
}
_SCRIPT = SCRIPTS / "many_inputs.py"


class Runs:
    """The three processes start at once. `through_callback` names some of the cases."""

    def __init__(self, folders, cases, through_callback, calibrated=False, **options):
        self.cases = {"bare": cases, "runner": cases, "callback": through_callback}
        bare, probed, called = (folders.mktemp(way) for way in self.cases)
        spec = write_spec(probed, "", script=str(_SCRIPT), args=cases, calibration_folder="cache")
        probed_options = {"FITSCOPE_CALIBRATE": str(int(calibrated)), **options}
        called_options = {"THROUGH_CALLBACK": "1", "PYTHONPATH": str(BOOT.parents[2]), **options}
        called_options["FITSCOPE_HOME"] = str(called)
        processes = [
            Process(bare, [_SCRIPT, *cases], **options),
            Process(probed, [BOOT, "spec.json"], spec["journal"], **probed_options),
            Process(called, [_SCRIPT, *through_callback], **called_options),
        ]
        self.outcomes = dict(zip(self.cases, (each.outcome() for each in processes), strict=True))
        for outcome in self.outcomes.values():
            assert outcome.code == 0, outcome.stderr
        for number, run in enumerate(runs_in(called), 1):  # As the fits of one run.
            for event in run.events:
                if hasattr(event, "fit"):
                    event.fit = number
            self.outcomes["callback"].events += run.events

    def result(self, case, way="bare"):
        return json.loads(self.outcomes[way].stdout.splitlines()[self.cases[way].index(case)])[case]

    def fit_numbers(self, way):
        """The case that each fit belongs to, by its number."""
        fits = [case for case in self.cases[way] for _ in range(2 if case == "two_fits" else 1)]
        return dict(enumerate(fits, 1))

    def epochs(self, case, way="runner"):
        cases = self.fit_numbers(way)
        return [epoch for epoch in self.outcomes[way].of("epoch") if cases[epoch.fit] == case]

    def fit(self, case, way="runner"):
        numbers = {case: number for number, case in self.fit_numbers(way).items()}
        return self.outcomes[way].fit(numbers[case])

    def assert_parity(self, case, way, work=None):
        """The same weights, history, updates and model as a bare run, and the work counted."""
        bare = self.result(case)
        assert self.result(case, way) == bare
        epochs = self.epochs(case, way)
        assert [(epoch.steps, epoch.samples) for epoch in epochs] == (work or WORK[case])
        by_the_callback = 2 if case == "meddled" else 0
        assert sum(epoch.steps for epoch in epochs) == bare["updates"] - by_the_callback
        for epoch in epochs:
            parts = epoch.breakdown.model_dump().values()
            assert sum(part or 0 for part in parts) == pytest.approx(epoch.seconds, abs=1e-6)
            assert sum(epoch.callbacks.values()) == pytest.approx(epoch.breakdown.callback_seconds)
