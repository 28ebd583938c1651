"""PyTorch, under Keras and by itself."""

import pytest

from tests.probe.harness import BOOT, Process, write_spec
from tests.probe.parity import Runs
from tests.support.environments import other_python

CASES = [
    *("arrays", "data_frames", "subclassed_with_dicts", "py_dataset_with_workers", "data_loader"),
    *("generator", "finite_generator", "runs_out", "own_compile", "two_fits", "early_stopping"),
    *("stopped", "meddled"),
]
LOOP = """
import fitscope, torch
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
data = torch.utils.data.TensorDataset(torch.rand(100, 4), torch.rand(100, 1))
with fitscope.record(model=model) as run:
    for epoch in run.epochs(2):
        for features, targets in epoch.steps(torch.utils.data.DataLoader(data, 16)):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(features), targets)
            loss.backward()
            optimizer.step()
            epoch.log(loss=loss)
print(loss.item())
"""
# Dynamo traces as it does for any compiler, and this one needs no C++.
RECOMPILES = """
import functools, keras, numpy as np, torch
torch.compile = functools.partial(torch.compile, backend="eager", dynamic=False)
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse", jit_compile=True)
model.fit(np.ones((22, 2), "float32"), np.ones((22, 1), "float32"), 4, epochs=2, verbose=0)
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory, CASES, CASES, python=other_python("torch"), KERAS_BACKEND="torch")


@pytest.mark.parametrize("way", ["runner", "callback"])
@pytest.mark.parametrize("case", CASES)
def test_results_are_bit_identical_and_the_work_is_counted(runs, way, case):
    runs.assert_parity(case, way)
    notices = {notice.partition(",")[0] for notice in runs.outcomes[way].notices}
    # That environment has none of fitscope's dependencies.
    assert notices == ({"The load was not sampled"} if way == "callback" else set())


def test_a_pytorch_loop_is_recorded_without_keras(tmp_path):
    spec = write_spec(tmp_path, LOOP)
    python = other_python("torch")
    outcome = Process(tmp_path, [BOOT, "spec.json"], spec["journal"], python).outcome()
    last = outcome.of("epoch")[-1]
    assert (last.steps, last.samples, last.metrics) == (7, 100, {"loss": float(outcome.stdout)})
    assert (outcome.fit().model.parameters, outcome.fit().weights_device) == (5, "CPU:0")
    assert (outcome.notices, outcome.stderr) == ([], "")


def test_a_short_last_batch_under_torch_compile_counts_as_compiling(tmp_path):
    spec = write_spec(tmp_path, RECOMPILES)
    options = {"python": other_python("torch"), "KERAS_BACKEND": "torch"}
    outcome = Process(tmp_path, [BOOT, "spec.json"], spec["journal"], **options).outcome()
    first, second = outcome.of("epoch")
    assert (first.compilations >= 2, second.compilations) == (True, 0)
