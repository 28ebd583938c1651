"""Eight runs of a small model on a warm worker, against a shell loop."""

import subprocess
import sys
from pathlib import Path

from benchmarks.budgets.figures import in_turns, judge, ratio, show, timed
from benchmarks.server import Server

_SIZES = [16, 32, 64, 128, 256, 512, 1024, 2048]
_SCRIPT = """\
import sys
import keras, numpy as np
x, y = np.random.rand(8000, 11), np.random.randint(2, size=8000)
model = keras.Sequential([keras.layers.Dense(16, "relu"), keras.layers.Dense(1, "sigmoid")])
model.compile("adam", "binary_crossentropy")
model.fit(x, y, batch_size=int(sys.argv[1]), epochs=3, verbose=2)
"""


def measure(folder: Path) -> list[str]:
    (folder / "train.py").write_text(_SCRIPT)
    loop = f'for size in {" ".join(map(str, _SIZES))}; do "$0" train.py $size || exit; done'

    def in_a_shell() -> None:
        command = ["sh", "-c", loop, sys.executable]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    with Server(folder) as server:
        script = server.upload(_SCRIPT)

        def sweep(sizes: list[int] = _SIZES) -> None:
            job = server.submit(script, batch_sizes=sizes, args=["{batch_size}"], devices=["cpu"])
            if (status := server.finished(f"/jobs/{job['id']}", 600)["status"]) != "succeeded":
                raise RuntimeError(f"The sweep {status}.")

        sweep(_SIZES[:2])
        ways = {"fitscope": lambda: timed(sweep), "a shell loop": lambda: timed(in_a_shell)}
        seconds = in_turns(ways, 3)
    show("Eight runs", seconds, "s")
    times = ratio(seconds["fitscope"], seconds["a shell loop"])
    return judge("a sweep in half a shell loop's time", times, times.value <= 0.5)
