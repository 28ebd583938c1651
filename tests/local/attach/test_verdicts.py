"""From stacks, in the shapes that py-spy gives for real trainings, to findings."""

import os
from itertools import cycle, islice

import pytest
from pydantic import TypeAdapter

from fitscope.findings.report import summarise
from fitscope.local.attach.account import Account
from fitscope.local.attach.spy import Frame, Window
from fitscope.local.attach.target import Target
from fitscope.local.replay import replay
from fitscope.recording import events
from fitscope.recording.log_evidence import DEVICE_KEY

SOURCE = "for _ in range(9):\n    model.fit(x)\n"


def stack(*calls):
    """`line:name` is the user's, and `module/path:name` a library's."""
    pairs = (call.split(":") for call in calls)
    return tuple(
        Frame("/project/train.py", int(where), name)
        if where.isdigit()
        else Frame(f"/env/lib/python3.11/site-packages/{where}.py", 1, name)
        for where, name in pairs
    )


TRAINER, TF = "keras/src/backend/tensorflow/trainer:Trainer.", "tensorflow/python"
FIT = ("2:<module>", f"{TRAINER}fit")
COMPILED = (f"{TF}/eager/polymorphic_function/polymorphic_function:Function.__call__",)
STEP = stack(*FIT, *COMPILED)
FETCH = stack(*FIT, f"{TRAINER}function", f"{TF}/data/ops/iterator_ops:get_next_as_optional")
LOADER = stack(f"{TF}/data/ops/from_generator_op:generator_py_func", "7:load")
VALIDATION = stack(*FIT, f"{TRAINER}evaluate", *COMPILED)
CALLBACKS = "keras/src/callbacks/callback_list:CallbackList.on_epoch_end"
CALLBACK = stack(*FIT, CALLBACKS, "9:Plots.on_epoch_end")
BAR = stack(*FIT, CALLBACKS, "keras/src/callbacks/progbar_logger:on_batch_end", f"{TF}/ops:numpy")
START = f"{TF}/data/ops/dataset_ops:DatasetV2.__iter__"
PREDICT = ("2:<module>", f"{TRAINER}predict")
EAGER = stack(*FIT, f"{TRAINER}train_step", "keras/src/layers/layer:Layer.__call__")
TRACING = stack("2:<module>", *COMPILED, f"{TF}/framework/func_graph:func_graph_from_py_func")
ON_JAX = ("2:<module>", "keras/src/backend/jax/trainer:Trainer.fit")
JAX_FETCH = "keras/src/backend/jax/trainer:JAXEpochIterator.__next__"
BACKLOG = stack(*ON_JAX, "keras/src/callbacks/callback_list:CallbackList._flush_futures")
OWN = stack("4:<module>")


def watched(main, other=(), *, seconds=100, unread=0, load=(), memory=(), device="cpu"):
    """The main thread repeats `main` for 1,000 samples."""
    account = Account(Target(os.getpid()))
    threads = {"MainThread": [*islice(cycle(main), 1000)], "other": [*other]}
    account.add(Window(seconds, threads, unread))
    watch = account.watch_fields() | {"memory": list(memory)}
    cpu = {"usable_cores": 4, "memory_bytes": 2**34}
    fields = [
        {"type": "begin", "run_id": "a", "attempt": 1, "source": "attach"},
        {"type": "environment", "values": {DEVICE_KEY: device, "hardware": {"cpu": cpu}}},
        *[{"type": "sample", "values": dict(load)}] * 20,
        {"type": "source", "file": "train.py", "text": SOURCE},
        {"type": "evidence", "watch": watch},
        {"type": "script_profile", **account.profile_fields()},
        {"type": "end", "status": "succeeded"},
    ]
    return replay(TypeAdapter(events.Event).validate_python(x | {"time": 9}) for x in fields)


GROWING = [(10 * n, 2**30 + n * 2**24) for n in range(40)]
CASES = {
    "input-bound": ([STEP, FETCH], {"other": [LOADER] * 900}, 0.5),
    "input-bound, with the fetch inside the step": ([STEP], {"other": [LOADER] * 950}, None),
    "input-bound, for no more than the GPU's idle time": (
        [STEP, FETCH],
        {"other": [LOADER] * 900, "device": "gpu", "load": {"gpu_percent": 80}},
        0.2,
    ),
    "input-bound, with no step caught": ([FETCH], {"other": [LOADER] * 1000}, 1),
    "input-bound, on JAX": ([stack(*ON_JAX)] * 2 + [stack(*ON_JAX, JAX_FETCH, "7:load")], {}, 0.33),
    "slow-callback": ([STEP] * 3 + [CALLBACK], {}, 0.25),
    "validation-heavy": ([STEP, VALIDATION], {}, 0.425),
    "predict-in-loop": ([stack(*PREDICT, START)] * 3 + [stack(*PREDICT, *COMPILED)], {}, 0.75),
    "fit-in-loop": ([stack(*FIT, START)] * 3 + [STEP], {}, 0.75),
    "eager-mode": ([EAGER], {}, 1),
    "retracing": ([TRACING, stack("2:<module>", *COMPILED)], {}, 0.5),
    "slow-loop-code": ([OWN, stack("2:<module>", *COMPILED)], {}, 0.5),
    "gpu-idle": ([STEP], {"device": "gpu", "load": {"gpu_percent": 10}}, 0.9),
    "gpu-idle, unused": ([STEP], {"load": {"gpu_percent": 0}}, None),
    "cpu-contention": ([STEP], {"load": {"cpu_percent": 100, "process_cpu_percent": 60}}, 0.3),
    "memory-growth": ([STEP], {"memory": GROWING}, None),
}
INNOCENT = {
    "only steps": ([STEP], {}),
    "a loader that keeps ahead": ([STEP], {"other": [LOADER] * 600}),
    "a busy loader whose wait is seen to be short": (
        [STEP] * 49 + [FETCH],
        {"other": [LOADER] * 950},
    ),
    "a busy loader beside a full GPU": (
        [STEP],
        {"other": [LOADER] * 950, "device": "gpu", "load": {"gpu_percent": 97}},
    ),
    "a loader that keeps ahead of JAX's queued steps": (
        [stack(*ON_JAX), stack(*ON_JAX, JAX_FETCH, "7:load")] * 2 + [BACKLOG] * 3,
        {},
    ),
    "one validation": ([STEP] * 100 + [VALIDATION] * 900, {}),
    "one epoch's end": ([STEP] * 100 + [CALLBACK] * 900, {}),
    "the first trace": ([TRACING] * 500 + [STEP] * 500, {}),
    "the many traces of a start": ([TRACING, OWN] * 250 + [STEP] * 500, {}),
    "a bar that waits for the step's result": ([STEP, BAR], {}),
    "preparing beside an idle GPU": ([OWN], {"device": "gpu", "load": {"gpu_percent": 0}}),
    "one long predict": ([stack(*PREDICT, START)] * 20 + [stack(*PREDICT, *COMPILED)] * 980, {}),
    "memory that levels off": (
        [STEP],
        {"memory": [(t, min(b, GROWING[9][1])) for t, b in GROWING]},
    ),
    "a glance": ([STEP, FETCH], {"seconds": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_cause_is_found_with_its_share_of_the_watch(case):
    main, options, share = CASES[case]
    (finding,) = watched(main, **options).findings
    assert finding.id == case.partition(",")[0]
    assert finding.share == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("case", INNOCENT)
def test_nothing_is_claimed_without_evidence(case):
    run = watched(INNOCENT[case][0], **INNOCENT[case][1])
    assert (run.findings, run.diagnosis.state) == ([], "not_enough_evidence")


def test_waiting_for_queued_steps_is_the_steps_time():
    assert "the model's step 100%" in summarise(watched([BACKLOG])).to_text()


def test_samples_that_failed_are_given_to_no_line():
    run = watched([STEP], unread=1000)
    assert run.evidence.lines.lines[0].seconds == pytest.approx(50)
    assert "50% of the samples could not be read" in summarise(run).to_text()


def test_what_is_kept_does_not_grow_with_the_watch():
    account = Account(Target(os.getpid()))
    for window in range(30):
        calls = [(*FIT, CALLBACKS, f"{window * 200 + n}:C{n + window}.on_end") for n in range(200)]
        account.add(Window(30, {"MainThread": [STEP, *(stack(*each) for each in calls)]}, 0))
    for second in range(100_000):
        account.note_memory(second)

    watch, profile = account.watch_fields(), account.profile_fields()
    assert (len(watch["activities"]), len(profile["lines"])) == (200, 1000)
    assert 32 <= len(watch["memory"]) <= 64
    assert watch["memory"][-1][0] > 95_000
