"""`fitscope.Callback` makes one run of each fit, and ends it however the fit ends."""

import re

import pytest

from tests.probe.harness import Process, runs_in

LEFTOVERS = """
def leftovers():
    return [name for name, value in vars(model).items()
            if getattr(value, "__module__", "").startswith("fitscope")]
def has_ended(callback):
    return '"type":"end"' in open(f"home/outbox/{callback.run_id}/journal.jsonl").read()
"""


def test_each_fit_is_a_run_with_a_summary(unsupervised):
    outcome, runs = unsupervised("""
        callback = fitscope.Callback("first try")
        for listed in ([callback], [callback, fitscope.Callback()]):
            model.fit(x, y, 16, epochs=2, verbose=0, callbacks=listed)
            print(callback.run_id)
        model.fit(x, y, verbose=0)
        model.evaluate(x, y, verbose=0, callbacks=[callback])
    """)
    assert [run.events[0].run_id for run in runs] == outcome.stdout.split()
    for run in runs:
        assert (run.events[0].name, run.events[-1].status) == ("first try", "succeeded")
        assert [(epoch.fit, epoch.samples) for epoch in run.of("epoch")] == [(1, 100), (1, 100)]
    assert outcome.stderr.count("first try") == 2
    assert "training goes on" not in outcome.stderr


def test_it_is_a_keras_callback_that_can_be_subclassed_and_copied(unsupervised):
    outcome, runs = unsupervised("""
        import copy, pickle
        class Mine(fitscope.Callback):
            def __init__(self, word):
                super().__init__(name=word)
            def on_train_begin(self, logs=None):  # without `super`
                self.seen = []
            def on_epoch_end(self, epoch, logs=None):
                super().on_epoch_end(epoch, logs)
                self.seen.append(copy.deepcopy(self).model.count_params())
        mine = pickle.loads(pickle.dumps(Mine("mine")))
        model.fit(x, y, epochs=2, verbose=0, callbacks=[mine])
        kinds = Mine, fitscope.Callback, keras.callbacks.Callback
        print(mine.seen, all(isinstance(mine, kind) for kind in kinds))
    """)
    assert outcome.stdout == "[5, 5] True\n"
    assert [(run.events[0].name, len(run.of("epoch"))) for run in runs] == [("mine", 2)]


@pytest.mark.parametrize(
    ("hook", "error", "kind"),
    [
        ("on_train_batch_end", "KeyboardInterrupt", "interrupted"),
        ("on_epoch_begin", "KeyboardInterrupt", "interrupted"),
        ("on_test_batch_begin", "MemoryError", "out_of_memory"),
        ("on_epoch_end", "ValueError", "script_error"),
    ],
)
def test_the_run_has_ended_by_the_time_the_script_sees_an_error(unsupervised, hook, error, kind):
    source = f"""
def fail(*_, **__):
    if model.history.history:
        raise {error}
callback = fitscope.Callback()
try:
    failing = keras.callbacks.LambdaCallback({hook}=fail)
    model.fit(x, y, epochs=3, validation_split=0.2, verbose=0, callbacks=[callback, failing])
except {error}:
    print(has_ended(callback), leftovers())
"""
    outcome, (run,) = unsupervised(LEFTOVERS + source)
    assert outcome.stdout == "True []\n"
    assert (run.events[-1].kind, len(run.of("epoch")), len(run.of("fit_end"))) == (kind, 1, 1)


@pytest.mark.parametrize(
    "then",
    [
        "while not has_ended(callback): time.sleep(0.05)",
        "model.fit(x, y, verbose=0, callbacks=[fitscope.Callback()])",
    ],
)
def test_an_interrupt_between_the_hooks_is_noticed(unsupervised, then):
    source = f"""
def interrupt():
    raise KeyboardInterrupt
callback = fitscope.Callback()
model.optimizer.finalize_variable_values = lambda _: interrupt()
try:
    model.fit(x, y, verbose=0, callbacks=[callback])
except KeyboardInterrupt:
    del model.optimizer.finalize_variable_values
{then}
print(has_ended(callback), leftovers())
"""
    outcome, runs = unsupervised(LEFTOVERS + source)
    assert outcome.stdout == "True []\n"
    assert (runs[0].events[-1].kind, len(runs[0].of("epoch"))) == ("interrupted", 1)


def test_a_run_is_not_left_open_at_exit(tmp_path):
    source = """
import fitscope, keras, numpy as np, threading
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
stalled = threading.Event()
def wait_for_ever(*_):
    stalled.set()
    threading.Event().wait()
stall = keras.callbacks.LambdaCallback(on_epoch_end=wait_for_ever)
options = {"callbacks": [fitscope.Callback(), stall], "verbose": 0}
threading.Thread(target=model.fit, args=[np.ones((4, 1))] * 2, kwargs=options, daemon=True).start()
stalled.wait()
"""
    outcome = Process(tmp_path, ["-c", source], FITSCOPE_HOME=str(tmp_path)).outcome()
    (run,) = runs_in(tmp_path)
    assert (outcome.code, run.events[-1].kind) == (0, "interrupted")


def test_a_figure_goes_to_the_fit_in_progress_or_else_to_the_latest(unsupervised):
    outcome, (first, second) = unsupervised("""
        fitscope.log(early=1)
        fitscope.log(early=2)
        during = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: fitscope.log(half=0.5))
        model.fit(x, y, verbose=0, callbacks=[fitscope.Callback(), during])
        model.fit(x, y, verbose=0, callbacks=[fitscope.Callback(tags=["a"], note="why")])
        scores = model.evaluate(x, y, verbose=0, return_dict=True)
        fitscope.log(scores, tensor=tf.constant(2.0), count=np.int64(3), broken=np.float32("nan"))
        for _ in range(2):
            fitscope.log([1], text="0.5", rows=x, nothing=None)
        print(scores["loss"])
    """)
    assert [event.values for event in first.of("logged")] == [{"half": 0.5}]
    (late,) = second.of("logged")
    assert late.values == {"loss": float(outcome.stdout), "tensor": 2, "count": 3, "broken": None}
    assert (second.events[0].tags, second.events[0].note) == (["a"], "why")
    assert re.search(r"Logged +half 0.5\n", outcome.stderr)
    assert f"Added to run {second.events[0].run_id}: loss " in outcome.stderr
    for said in ("keeps nothing", "left out a list", "out text:", "out rows:", "out nothing:"):
        assert outcome.stderr.count(said) == 1


def test_under_the_runner_nothing_is_recorded_twice(train, tmp_path):
    source = """
        import fitscope, os
        os.environ["FITSCOPE_HOME"] = os.path.abspath("home")
        callback = fitscope.Callback()
        with fitscope.record() as run:
            model.fit(x, y, epochs=2, verbose=0, callbacks=[callback])
        model.fit(x, y, verbose=0, callbacks=[callback])
        print(callback.run_id, run.run_id)
    """
    outcome = train(source, run_id="r1")
    assert [(epoch.fit, epoch.epoch) for epoch in outcome.of("epoch")] == [(1, 1), (1, 2), (2, 1)]
    assert outcome.stdout == "r1 r1\n"
    assert not (tmp_path / "home").exists()
