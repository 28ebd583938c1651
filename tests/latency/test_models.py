"""Real models on TensorFlow, Keras 2 and JAX."""

import json
import subprocess

import numpy as np
import pytest

from benchmarks.server import FITSCOPE, clean_environment
from fitscope.probe.latency import ways
from tests.probe.harness import Preloaded
from tests.support.environments import other_python

BRIEFLY = {"seconds_per_way": 0.001}


@pytest.fixture(scope="module")
def preloaded():
    parent = Preloaded()
    yield parent
    parent.close()


@pytest.fixture
def time_ways(preloaded, tmp_path):
    def run(source, **plan):
        overrides = {"latency": BRIEFLY | plan}
        outcome = preloaded.run(tmp_path, source, overrides=overrides, trial=True)
        assert outcome.code == 0, outcome.stderr
        assert not outcome.of("epoch")
        latency = outcome.of("evidence")[-1].latency
        return latency.model, {
            way.way if way.batch_size == 1 else (way.way, way.batch_size): way
            for way in latency.ways
        }

    return run


def test_a_rollout_feeds_each_prediction_back():
    class Fibonacci:
        def predict(self, x, **_):
            return x.sum(axis=1)

    writer, feedback = ways.Writer("tensorflow", False, False), ways.Feedback(False, False)
    infer = ways.define(writer.rollout("predict_loop", 1, 4, feedback), Fibonacci())
    assert infer(np.ones((1, 2, 1))).tolist() == [[[2], [3], [5], [8]]]


def test_named_inputs_of_text_and_numbers_with_two_outputs(time_ways):
    model, found = time_ways(
        """
        word = keras.Input((1,), dtype="string", name="word")
        steps = keras.Input((None, 2), name="steps")
        known = keras.layers.StringLookup(vocabulary=["a"], output_mode="one_hot")(word)
        mean = keras.layers.Dense(1)(keras.layers.GlobalAveragePooling1D()(steps))
        model = keras.Model([word, steps], [known, mean])
        data = {"word": [["a"], ["b"]], "steps": np.random.rand(2, 7, 2)}
        model.fit(tf.data.Dataset.from_tensor_slices((data, y[:2])).batch(2))
        """
    )
    assert model.inputs == ["float32 (7, 2)", "text (1,)"]
    assert all(found[way].difference < 1e-5 for way in ways.CALLS[:-1])
    assert (found["xla"].state, found["xla"].ranked_seconds) == ("failed", [])
    assert "unsupported operations" in found["xla"].reason
    assert "a single input and a single output" in found["xla_rollout"].reason


def test_a_crash_costs_one_row_and_the_next_ways_are_checked_on_the_rebuilt_model(time_ways):
    _, found = time_ways(
        """
        import os, signal
        keras.utils.set_random_seed(os.getpid())

        class Fragile(keras.Model):
            def __init__(self):
                super().__init__()
                self.dense = keras.layers.Dense(2)

            def call(self, x):
                if tf.executing_eagerly():
                    os.kill(os.getpid(), signal.SIGSEGV)
                return self.dense(x)

        Fragile().fit(x, y)
        """
    )
    assert list(found) == list(ways.CALLS)
    assert (found["direct"].state, found["xla"].state) == ("crashed", "measured")
    assert "Segmentation fault" in found["direct"].reason
    assert found["xla"].reference == "predict"
    assert found["xla"].difference < 1e-5


def test_other_outputs_and_a_lack_of_memory_are_seen(time_ways):
    _, found = time_ways(
        """
        class Fickle(keras.Model):
            def call(self, x):
                if x.shape[0] == 2 and tf.executing_eagerly():
                    raise MemoryError
                return x + 1 if tf.executing_eagerly() else x

        Fickle().fit(x, y)
        """,
        batch_sizes=[2, 1],
    )
    assert found["direct"].difference > 1
    assert found["compiled"].difference == 0
    assert (found["direct", 2].state, found["compiled", 2].state) == ("out_of_memory", "measured")


def test_a_script_with_no_fit_has_no_model(preloaded, tmp_path):
    outcome = preloaded.run(tmp_path, "", overrides={"latency": BRIEFLY}, trial=True)
    assert outcome.code == 1
    assert "there is no model to time" in outcome.failure.message


@pytest.mark.parametrize(("name", "flags"), [("keras2", []), ("jax", ["--backend", "jax"])])
def test_the_command_rolls_tokens_out_in_another_environment(tmp_path, name, flags):
    (tmp_path / "words.py").write_text(
        "import keras, numpy as np\n"
        "keras.utils.set_random_seed(0)\n"
        "layers = [keras.layers.Embedding(9, 4), keras.layers.Dense(9)]\n"
        "model = keras.Sequential([keras.Input((None,), dtype='int32'), *layers])\n"
        "model.fit(np.random.randint(9, size=(8, 5)))\n"
    )
    options = ["--seconds", "0.001", "--rollout", "2", "--deadline", "1000s", "--json", "-"]
    done = subprocess.run(
        [FITSCOPE, "latency", "words.py", "--python", other_python(name), *flags, *options],
        cwd=tmp_path,
        env=clean_environment(tmp_path / "home", CUDA_VISIBLE_DEVICES="-1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    job = json.loads(done.stdout)
    assert (job["kind"], len(job["runs"][0]["evidence"]["latency"]["ways"])) == ("latency", 9)
    unchecked = {row["way"] for row in job["result"]["rows"] if not row["agrees"]}
    assert unchecked == ({"xla", "xla_rollout"} if name == "jax" else set())
    assert [answer["fastest"]["steps"] for answer in job["result"]["answers"]] == [None, 2]
    assert "def infer(x):" in done.stderr
