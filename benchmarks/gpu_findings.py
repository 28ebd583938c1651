"""The rules about GPUs, on a real card: the part of `make gpu-check` that plants each cause."""

import subprocess
import sys
from typing import Any

from benchmarks.server import Server

_SECONDS = 900
_MODEL = """\
import keras, numpy as np
model = keras.Sequential([keras.Input((512,)), *(keras.layers.Dense(4096) for _ in range(6))])
model.compile("adam", "mse")
x, y = np.ones((2**15, 512), "float32"), np.ones((2**15, 4096), "float32")
"""
_BUSY = _MODEL + "model.fit(x, y, batch_size=2048, epochs=30, verbose=0)"
_TOO_LARGE = """\
import keras, numpy as np
layers = [keras.layers.UpSampling2D(64), keras.layers.Conv2D(64, 3, activation="relu")]
model = keras.Sequential([keras.Input((32, 32, 3)), *layers, keras.layers.GlobalMaxPooling2D()])
model.compile("adam", "mse")
model.fit(np.ones((512, 32, 32, 3)), np.ones((512, 64)), batch_size=512)
"""
# It leaves the card's memory for the run, and ends by itself.
_RIVAL = (
    "import os\nos.environ['TF_FORCE_GPU_ALLOW_GROWTH'] = 'true'\n"
    "os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] = 'false'\nimport time\n"
    + _MODEL
    + "model.train_on_batch(x[:2048], y[:2048])\nprint(flush=True)\nend = time.time() + 180\n"
    "while time.time() < end: model.fit(x, y, batch_size=2048, verbose=0)"
)


def check_findings(server: Server, gpu_uuid: str) -> tuple[list[str], dict[str, Any]]:
    """Returns the faults, and each case's run."""
    relu = {"cell": "LSTM", "activation": "relu"}
    runs = {
        "small-batch": _run(server, "tabular-mlp"),
        "cudnn-fallback": _run(server, "masked-rnn", parameters=relu),
        "input-bound": _run(server, "cifar-cnn", parameters={"augment": True}),
        "gpu-out-of-memory": _run(server, server.upload(_TOO_LARGE)),
        "healthy": _run(server, server.upload(_BUSY)),
    }
    environment = server.environment | {"CUDA_VISIBLE_DEVICES": gpu_uuid}
    with subprocess.Popen(
        [sys.executable, "-c", _RIVAL], env=environment, stdout=subprocess.PIPE
    ) as rival:
        try:
            assert rival.stdout
            rival.stdout.readline()
            runs["gpu-shared"] = _run(server, server.upload(_BUSY))
        finally:
            rival.kill()
    found = {name: run["badge"]["finding"] or run["badge"]["state"] for name, run in runs.items()}
    faults = [f"The case for {name} got {got}." for name, got in found.items() if got != name]
    return faults, runs


def _run(server: Server, workload: str, **request: Any) -> Any:
    job = server.submit(workload, devices=["gpu"], **request)
    return server.finished(f"/runs/{job['runs'][0]['id']}", _SECONDS)
