"""JAX's and PyTorch's steps are counted as TensorFlow's are."""

import json
import textwrap

import pytest

from tests.probe.capacity.test_step_cost import PRODUCTS, ROWS, step_costs
from tests.probe.harness import BOOT, SCRIPTS, Process, write_spec
from tests.support.environments import other_python

BACKENDS = ["jax", "torch"]
SCRIPT = str(SCRIPTS / "portable_models.py")
BUILT_IN = ["tabular_mlp", "fashion_cnn", "cifar_cnn", "masked_rnn", "lstm_forecast", "char_lstm"]
FORMULAS = {
    **{name: PRODUCTS[name] for name in ("dense", "convolutions", "attention")},
    "enlarging": [(2 * 2 * 9 * 2 * 4, 2), (2 * 2 * 9 * 4 * 5, 3)],
    "products": [(3 * 16, 2)],
}
EXACT = [*FORMULAS, "dense:grouped"]
LOOPS = ["short_loop", "middle_loop", "long_loop"]
CASES = [*EXACT, *LOOPS, "spectrum", "square", "square:5", *BUILT_IN]
PRELUDE = """\
import json, keras, numpy as np, time
x, y = np.ones((12, 4), "float32"), np.ones((12, 1), "float32")
def make(*layers, shape=(4,), **options):
    model = keras.Sequential([keras.Input(shape), *layers, keras.layers.Dense(1)])
    model.compile("sgd", "mse", **options)
    return model
def ragged():
    return ((np.ones((2, n, 4), "float32"), np.ones((2, n, 1), "float32")) for n in (1, 2, 1, 2))
"""


def variables(backend):
    # Most of the time would go to XLA's optimizer, and to PyTorch's threads waiting for a core.
    return {"KERAS_BACKEND": backend, "JAX_DISABLE_MOST_OPTIMIZATIONS": "1", "OMP_NUM_THREADS": "1"}


def start(folder, backend, source="", **spec):
    spec = write_spec(folder, PRELUDE + textwrap.dedent(source), **spec)
    python = other_python(backend)
    return Process(folder, [BOOT, "spec.json"], spec["journal"], python, **variables(backend))


def finished(process):
    outcome = process.outcome()
    assert (outcome.code, outcome.notices) == (0, []), outcome.stderr
    return outcome


@pytest.fixture(scope="module")
def on_tensorflow(preloaded, tmp_path_factory):
    outcome = preloaded.run(tmp_path_factory.mktemp("tf"), "", script=SCRIPT, args=BUILT_IN)
    return dict(zip(BUILT_IN, step_costs(outcome), strict=True))


@pytest.fixture(scope="module", params=BACKENDS)
def runs(request, tmp_path_factory):
    backend, folder = request.param, tmp_path_factory.mktemp
    # PyTorch copies a gradient that a sampled stack refers to, which is one operation more.
    probed = start(folder(backend), backend, script=SCRIPT, args=CASES, accounting=False)
    # JAX's steps are only read, but PyTorch's are watched as they run.
    arguments = [SCRIPT, *(CASES if backend == "torch" else ["products"])]
    bare = Process(folder("bare"), arguments, None, other_python(backend), **variables(backend))
    return finished(probed), finished(bare)


@pytest.fixture(scope="module")
def counted(runs):
    return dict(zip(CASES, step_costs(runs[0]), strict=True))


@pytest.mark.parametrize("case", EXACT)
def test_flops_are_the_formulas(counted, case):
    cost, products = counted[case], FORMULAS[case.partition(":")[0]]
    expected = 2 * ROWS * sum(size * passes for size, passes in products)
    assert (cost.batch_size, cost.flops, cost.reason) == (ROWS, expected, None)


@pytest.mark.parametrize("workload", BUILT_IN)
def test_flops_agree_with_tensorflows(counted, on_tensorflow, workload):
    assert counted[workload].flops == pytest.approx(on_tensorflow[workload].flops, rel=0.1)


def test_counting_changes_no_result_and_runs_none_of_the_scripts_code(runs):
    probed, bare = (outcome.stdout.splitlines() for outcome in runs)
    assert bare
    assert set(bare) <= set(probed)


def test_work_without_a_formula_has_a_reason(counted):
    assert (counted["spectrum"].flops, "fft" in counted["spectrum"].reason) == (None, True)


def test_several_steps_in_a_call_count_as_one(counted):
    one, several = counted["dense"], counted["dense:grouped"]
    assert (several.operations, several.weight_bytes) == (one.operations, one.weight_bytes)


def test_a_loops_operations_and_weights_count_in_each_turn(counted):
    short, middle, long = (counted[name] for name in LOOPS)
    assert long.operations - middle.operations == middle.operations - short.operations > 2 * 15
    # In each of two turns, it is read forward and backward, and its gradient is written.
    assert long.weight_bytes - middle.weight_bytes >= 2 * 3 * (4 * 16 * 16)


def test_activations_of_a_weights_shape_are_not_weights(counted):
    assert counted["square"].weight_bytes == counted["square:5"].weight_bytes > 2 * 4 * (4 * 8 * 8)


def test_jax_says_what_it_cannot_count_and_has_formulas_for_cudnn(tmp_path):
    source = """
        import jax
        from jax.experimental import rnn
        from fitscope.probe.capacity.on_jax.jaxpr_cost import JaxprCounter
        make(jit_compile=False).fit(x, y, 4, verbose=0)
        make(shape=(None, 4)).fit(ragged(), verbose=0, shuffle=False)
        def shrink(x):
            return jax.lax.while_loop(lambda x: x.max() > 9, lambda x: x @ x.T @ x / 9, x)
        make(keras.layers.Lambda(shrink, (4,))).fit(x, y, 4, verbose=0)
        def clear(*_):
            jax.clear_caches()
            print("cleared")
        forget = keras.callbacks.LambdaCallback(on_epoch_end=clear)
        loud = keras.layers.Lambda(lambda x: print("traced") or x, (4,))
        make(loud).fit(x, y, 4, verbose=0, callbacks=[forget])

        # Only the size of cuDNN's workspace needs a GPU, and it is constructed.
        class Workspace:
            compute_rnn_workspace_reserve_space_sizes = staticmethod(lambda *_: (1, 1))
        rnn.gpu_rnn, state = Workspace, np.ones((1, 8, 5), "float32")
        def loss(weights, x):
            lengths = np.full(8, 7, "int32")
            return rnn.lstm(x, state, state, weights, lengths, 3, 5, 1, 0.0, False)[0].sum()
        step = jax.make_jaxpr(jax.grad(loss))(np.ones(200, "f"), np.ones((8, 7, 3), "f"))
        print(JaxprCounter(set()).count_step(step.jaxpr, 1).flops)
    """
    outcome = finished(start(tmp_path, "jax", source))
    costs = step_costs(outcome)
    reasons = ["An eager step", "differ in shape", "How often the loop", "not a function that JAX"]
    for cost, reason in zip(costs, reasons, strict=True):
        assert (cost.flops, reason in cost.reason) == (None, True)
    assert outcome.stdout.split()[-3:-1] == ["traced", "cleared"]
    assert int(outcome.stdout.split()[-1]) == 3 * 2 * 7 * 8 * 4 * 5 * (3 + 5)


@pytest.fixture(scope="module")
def on_torch(tmp_path_factory):
    source = """
        import torch
        from torch.utils._python_dispatch import TorchDispatchMode
        from fitscope.probe.capacity import counting_meter
        from fitscope.probe.capacity.on_torch import dispatch_tally, flop_formulas
        counting_meter._MOST_COUNTS = 100
        make().fit(x, y, 12, verbose=0)
        make(shape=(None, 4)).fit(ragged(), verbose=0, shuffle=False)

        class Fused(keras.layers.Layer):
            def __init__(self):
                super().__init__()
                self.lstm = torch.nn.LSTM(3, 5, batch_first=True, bidirectional=True)
            def call(self, x):
                return self.lstm(x)[0][:, -1]
        make(Fused(), shape=(7, 3)).fit(np.ones((12, 7, 3), "float32"), y, 4, verbose=0)

        model, watching = make(), dispatch_tally.DispatchTally.watching
        dispatch_tally.DispatchTally.watching = lambda self: time.sleep(1) or watching(self)
        model.fit(x, y, 12, epochs=4, verbose=0)
        class Counting(TorchDispatchMode):
            operations = 0
            def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
                Counting.operations += 1
                return operation(*args, **(kwargs or {}))
        batch = torch.tensor(x), torch.tensor(y)
        with Counting():
            model.train_function([batch])

        doubled = torch.compile(lambda x: 2 * x, backend="eager")
        make(keras.layers.Lambda(doubled, (4,))).fit(x, y, 3, verbose=0)

        weights = list(torch.nn.GRU(3, 5).parameters())
        constructed = [
            flop_formulas.flops_of("aten", name, [torch.ones(8, 7, 3), weights], None)
            for name in ("_cudnn_rnn", "_cudnn_rnn_backward")
        ]
        print(json.dumps({"operations": Counting.operations, "cudnn": constructed}))
    """
    return finished(start(tmp_path_factory.mktemp("torch"), "torch", source))


def test_pytorch_says_what_it_cannot_count(on_torch):
    costs = {cost.fit: cost for cost in step_costs(on_torch)}
    for fit, reason in {1: "during warm-up", 2: "differ in shape", 5: "torch.compile"}.items():
        assert (costs[fit].flops, reason in costs[fit].reason) == (None, True)


def test_pytorchs_fused_recurrent_kernels_are_counted(on_torch):
    assert step_costs(on_torch)[2].flops == 3 * 2 * 4 * (2 * 7 * 4 * 5 * (3 + 5) + 10)
    forward = 2 * 8 * 7 * 3 * 5 * (3 + 5)
    assert json.loads(on_torch.stdout)["cudnn"] == [forward, 2 * forward]


def test_pytorchs_operations_are_those_that_a_dispatch_mode_sees(on_torch):
    assert step_costs(on_torch)[3].operations == json.loads(on_torch.stdout)["operations"]


def test_a_watched_step_is_charged_the_time_of_the_one_before(on_torch):
    watched = on_torch.epochs_of(4)[2]
    (event,) = [e for e in on_torch.of("evidence") if e.step_cost and e.step_cost.fit == 4]
    assert event.own_seconds >= 0.9
    assert 0 < watched.breakdown.step_seconds <= watched.seconds
    assert watched.seconds <= watched.time - watched.started_at - 0.9


def test_a_quick_trial_on_pytorch_is_counted_and_not_charged_for_it(tmp_path):
    source = """
        from fitscope.probe.capacity.on_torch.dispatch_tally import DispatchTally
        watching = DispatchTally.watching
        DispatchTally.watching = lambda self: time.sleep(1) or watching(self)
        make().fit(x, y, 3, verbose=0)
    """
    outcome = start(tmp_path, "torch", source, trial=True, overrides={"quick": True}).outcome()
    (cost,), first = step_costs(outcome), outcome.of("epoch")[0]
    assert (cost.batch_size, cost.flops) == (3, 2 * 2 * 3 * 4)
    assert first.seconds <= first.time - first.started_at - 0.9
