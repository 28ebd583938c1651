"""Trainings with no server, which hang, diverge and end, and tell a destination on loopback."""

import json
import signal
import sys

import pytest

from benchmarks.server import FITSCOPE
from tests.support.receiver import Receiver

SECRET = "Zq81xk29Wm40pT77"
MODEL = """\
import queue, threading, time
import keras, numpy as np
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
x, y = np.ones((8, 2), "float32"), np.ones((8, 1), "float32")
"""
BLOCKED_GENERATOR = f"""{MODEL}\
def bystander():
    queue.Queue().get()
threading.Thread(target=bystander, daemon=True).start()
def batches():
    yield from [(x, y)] * 200
    for _ in range(150):  # The second epoch never ends, so its loss must be read as it goes.
        time.sleep(0.03)
        yield x, y * np.nan
    yield queue.Queue().get()  # stuck
model.fit(batches(), steps_per_epoch=200, epochs=9, verbose=0)
"""
HAND_WRITTEN = f"""{MODEL}\
for step in range(50):
    model.train_on_batch(x, y)
    time.sleep(0.02)
    if step == 40:
        input()  # stuck
"""


@pytest.fixture
def receiver(desk):
    with Receiver(SECRET) as opened:
        desk.environment["FITSCOPE_NOTIFY"] = opened.url
        yield opened


def line_of(source):
    return next(n for n, line in enumerate(source.splitlines(), 1) if line.endswith("# stuck"))


def the_hang(desk):
    (finding,) = (each for each in desk.recorded["findings"] if each["id"] == "hang")
    return finding


def test_a_blocked_generator_is_found_on_its_thread_and_stays_when_the_run_is_killed(
    desk, receiver
):
    desk.write(BLOCKED_GENERATOR)
    desk.environment["FITSCOPE_HANG_SECONDS"] = "3"
    with desk.start(FITSCOPE, "run", "--json", "run.json", "train.py") as process:
        try:
            message = receiver.wait_for("hangs")
        finally:
            process.send_signal(signal.SIGTERM)
        process.communicate()

    assert "yield queue.Queue().get()" in message["message"]
    assert receiver.titles[:2] == [
        "The loss of train.py is NaN",
        f"train.py hangs at train.py, line {line_of(BLOCKED_GENERATOR)}",
    ]
    (ending,) = receiver.messages[2:]
    assert "Training was stuck in batches" in ending["message"]
    assert "after epoch 1" in the_hang(desk)["evidence"]
    assert (the_hang(desk)["severity"], desk.recorded["badge"]["finding"]) == ("problem", "hang")
    assert SECRET not in json.dumps(desk.recorded)


def test_a_stall_in_a_loop_becomes_a_note(desk, receiver):
    desk.write(HAND_WRITTEN)
    desk.environment["FITSCOPE_HANG_SECONDS"] = "3"
    with desk.start(FITSCOPE, "run", "--json", "run.json", "train.py") as process:
        try:
            message = receiver.wait_for(f"hangs at train.py, line {line_of(HAND_WRITTEN)}")
        finally:
            process.communicate("\n")

    assert "waits for someone to type" in message["message"]
    assert [each["type"] for each in receiver.messages] == ["warning", "success"]
    assert the_hang(desk)["severity"] == "note"
    assert [each["is_over"] for each in desk.recorded["evidence"]["hangs"]] == [True]


def test_a_loop_of_callback_fits_waits_for_no_destination_and_is_gathered(desk, receiver):
    loop = "for _ in range(8):\n    model.fit(x, y, verbose=0, callbacks=[fitscope.Callback()])\n"
    desk.write(f"import fitscope\n{MODEL}{loop}print('trained', flush=True)\ninput()\n")
    desk.environment["FITSCOPE_NOTIFY"] += "?rto=600"
    receiver.answering.clear()
    with desk.start(sys.executable, "train.py") as process:
        assert process.stdout.readline() == "trained\n"
        receiver.answering.set()
        process.communicate("\n")

    assert len(receiver.messages) == 2
    assert receiver.titles[1].endswith("and 6 more like it")


def test_a_sweep_is_one_message(desk, receiver):
    desk.write(f"{MODEL}model.fit(x, y, batch_size=2, epochs=3, verbose=0)\n")
    options = "--batch-sizes", "2,4", "--repeats", "1", "--json", "run.json"
    assert desk.call(FITSCOPE, "sweep", *options, "train.py").returncode == 0

    (message,) = receiver.messages
    assert message["title"].startswith("The sweep of train.py succeeded")
    assert message["title"].endswith(desk.recorded["answer"]["text"])
    assert desk.recorded["comparison"]["summary"] in message["message"]


def test_a_bad_or_hanging_destination_changes_nothing_but_a_warning(desk, receiver):
    desk.write("import os\nraise ValueError(os.environ['FITSCOPE_NOTIFY'])")
    with Receiver() as hanging:
        hanging.answering.clear()
        desk.environment["FITSCOPE_NOTIFY"] += f" tgram://{SECRET} {hanging.url}?rto=600"
        done = desk.run("train.py")

    assert done.returncode == 1
    assert [each["type"] for each in receiver.messages] == ["failure"]
    assert "FITSCOPE_NOTIFY cannot use tgram://***" in done.stderr
    assert "did not answer within" in done.stderr
    assert SECRET not in f"{desk.recorded} {receiver.messages}"


def test_the_command_tests_each_destination(desk, receiver):
    desk.environment["FITSCOPE_NOTIFY"] = f"{SECRET},{receiver.url}"
    done = desk.call(FITSCOPE, "notify")
    assert (done.returncode, receiver.titles) == (1, ["A test from fitscope"])
    assert ["The test was sent" in line for line in done.stdout.splitlines()] == [False, True]
    assert SECRET not in done.stdout + done.stderr


def test_a_configs_secret_is_masked_wherever_the_script_quotes_it(desk, receiver):
    desk.write("db:\n  password: Tr0ub4dor3", "config.yaml")
    desk.write("word = open('config.yaml').read().split()[-1]\nprint(word)\nraise KeyError(word)")
    assert desk.run("train.py").stdout.startswith("Tr0ub4dor3\n")
    assert desk.recorded["error"] == "KeyError: '***'"
    output = desk.call(FITSCOPE, "export", "output", desk.recorded["id"]).stdout
    assert output.startswith("***\n")
    assert "Tr0ub4dor3" not in f"{desk.recorded} {output} {receiver.messages}"
