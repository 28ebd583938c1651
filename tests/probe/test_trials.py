"""A trial times the first fit and leaves the user's files alone."""

from tests.probe.harness import BOOT, Process, write_spec

SAVES_EVERYTHING = """
import pathlib, atexit
from tensorflow.keras.models import save_model

def save(epoch, logs):
    model.save(pathlib.Path("model.keras").resolve())
    model.save_weights(filepath="model.weights.h5")
    save_model(model, "model.keras")
    keras.saving.save_model(model, "model.keras")

callbacks = [
    keras.callbacks.ModelCheckpoint("model.keras"),
    keras.callbacks.ModelCheckpoint("epochs/{epoch}/model.weights.h5", save_weights_only=True),
    keras.callbacks.ModelCheckpoint("model.h5"),
    keras.callbacks.ModelCheckpoint("model.weights.h5", save_weights_only=True, save_freq=2),
    keras.callbacks.BackupAndRestore("backup", double_checkpoint=True),
    keras.callbacks.TensorBoard("logs"),
    keras.callbacks.CSVLogger("log.csv"),
    keras.callbacks.LambdaCallback(on_epoch_end=save),
]
flows = tf.keras.preprocessing.image.ImageDataGenerator()
next(flows.flow(np.ones((1, 2, 2, 3)), save_to_dir="backup", save_prefix="made"))
print("flushed")
model.save("model.keras")
model.save("model.h5")
model.save_weights("start.weights.h5")
model.load_weights("start.weights.h5")
atexit.register(open, "at_exit", "w")
try:
    model.fit(rows.batch(32).cache("cached"), epochs=2, callbacks=callbacks, verbose=0)
except BaseException:
    open("swallowed", "w")
finally:
    open("after", "w")
"""
MODELS = ("model.keras", "model.h5", "model.weights.h5")
HARNESS_FILES = {"train.py", "spec.json", "journal", "stdout", "stderr"}


def users_files(folder):
    files = (path for path in folder.rglob("*") if path.name not in HARNESS_FILES)
    return {path: path.read_bytes() if path.is_file() else None for path in files}


def test_a_trial_leaves_the_users_files_alone(train, tmp_path, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    (tmp_path / "backup").mkdir()
    (tmp_path / "backup" / "training_metadata.json").write_text('{"epoch": 1, "batch": 0}')
    for name in (*MODELS, "log.csv", "backup/latest.weights.h5"):
        (tmp_path / name).write_text("a week of training")
    before = users_files(tmp_path)

    outcome = train(SAVES_EVERYTHING, trial=True, scratch=str(scratch))

    assert (outcome.code, outcome.of("failure")) == (0, []), outcome.stderr
    assert users_files(tmp_path) == before
    assert [epoch.epoch for epoch in outcome.of("epoch")] == [1, 2]  # it did not resume
    assert outcome.events[-1].type == "fit_end"
    assert outcome.stdout == "flushed\n"
    written = {path.name for path in scratch.rglob("*")}
    assert written >= {*MODELS, "log.csv", "1", "2", "cached.index"}
    assert list(scratch.rglob("logs/train/events.*"))


def test_a_trial_survives_a_second_import_of_keras(train, tmp_path):
    source = """
        keras.config.set_backend("tensorflow")
        import keras
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.save("model.keras")
        model.fit(x, y, epochs=2)
    """
    outcome = train(source, trial=True)
    assert (len(outcome.of("epoch")), users_files(tmp_path)) == (2, {}), outcome.stderr


TWO_FITS = """
EPOCHS = 4
checkpoint = keras.callbacks.ModelCheckpoint("model.keras")
print(len(model.fit(x, y, 50, EPOCHS, verbose=0, callbacks=[checkpoint]).epoch))
keras.saving.load_model("model.keras").fit(x, y, epochs=EPOCHS + 1, verbose=0)
print("the script went on")
"""


def test_a_trial_times_the_fit_that_it_is_told_to(train, tmp_path):
    outcome = train(TWO_FITS, trial=True, overrides={"fit": 2, "epochs": 2})
    assert (outcome.code, outcome.stdout, users_files(tmp_path)) == (0, "4\n", {})
    assert [(epoch.fit, epoch.epoch) for epoch in outcome.of("epoch")] == [(2, 1), (2, 2)]
    assert outcome.fit(2).settings.script_epochs == 5


def test_a_trial_of_a_fit_that_never_comes_fails(train):
    outcome = train("model.fit(x, y)", trial=True, overrides={"fit": 2})
    assert (outcome.code, outcome.failure.kind, outcome.of("epoch")) == (1, "override_failed", [])
    assert outcome.failure.message == "Fit 2 cannot be timed, because the script calls fit once."


def test_a_trial_of_one_epoch_runs_three(train):
    outcome = train("model.fit(x, y)", trial=True)
    assert [epoch.warmup for epoch in outcome.of("epoch")] == [True, False, False]
    assert outcome.fit().settings.script_epochs == 1
    assert "the trial ran 3" in outcome.notices[0]


def test_the_epochs_after_a_generators_end_are_not_whole(train):
    outcome = train("model.fit((x, y) for _ in range(5))", trial=True, overrides={"epochs": 3})
    assert [epoch.samples for epoch in outcome.of("epoch") if not epoch.partial] == [500]


def test_an_ordinary_run_writes_where_the_script_says(train, tmp_path):
    source = """
        model.fit(x, y, callbacks=[keras.callbacks.CSVLogger("log.csv")], verbose=0)
        model.save("model.keras")
    """
    assert train(source, scratch=str(tmp_path / "scratch")).code == 0
    assert {path.name for path in users_files(tmp_path)} == {"log.csv", "model.keras"}


def test_a_trial_whose_fit_fails_ends_there(train):
    source = """
        try:
            model.fit(x[:, :3], y, verbose=0)
        except ValueError:
            print("saving anyway")
    """
    outcome = train(source, trial=True)
    assert (outcome.code, outcome.failure.kind, outcome.stdout) == (1, "script_error", "")
    assert "model.fit(x[:, :3], y, verbose=0)" in outcome.failure.traceback
    assert "forking_parent" not in outcome.failure.traceback


def test_a_trial_of_a_script_that_reaches_keras_through_tensorflow(tmp_path, tmp_path_factory):
    source = """
        import numpy as np, tensorflow as tf
        from tensorflow.keras.models import load_model, save_model
        model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        save_model(model, "model.keras")
        x = np.zeros((100, 1), "float32")
        load_model("model.keras").fit(tf.data.Dataset.from_tensor_slices((x, x)).batch(8))
    """
    scratch = str(tmp_path_factory.mktemp("scratch"))
    spec = write_spec(tmp_path, source, trial=True, scratch=scratch, overrides={"batch_size": 20})
    outcome = Process(tmp_path, [BOOT, "spec.json"], spec["journal"]).outcome()
    assert [epoch.batch_size for epoch in outcome.of("epoch")] == [20] * 3, outcome.stderr
    assert users_files(tmp_path) == {}


def test_a_trial_neither_prunes_nor_adds_to_tensorflows_checkpoints(train, tmp_path):
    source = """
        checkpoint = tf.train.Checkpoint(step=tf.Variable(0))
        manager = tf.train.CheckpointManager(checkpoint, "kept", max_to_keep=2)
        checkpoint.restore(manager.latest_checkpoint)
        print(int(checkpoint.step))

        def save(*_):
            checkpoint.step.assign_add(1)
            manager.save()
            checkpoint.write("plain/weights")
            tf.saved_model.save(tf.Module(), "exported")

        saving = keras.callbacks.LambdaCallback(on_epoch_end=save)
        model.fit(rows.batch(32), epochs=3, callbacks=[saving], verbose=0)
    """
    train(source)
    before = users_files(tmp_path)
    outcome = train(source, trial=True)
    assert (outcome.code, outcome.stdout) == (0, "3\n"), outcome.stderr
    assert users_files(tmp_path) == before
