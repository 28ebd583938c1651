"""Checks the rollout that `fitscope latency` hands over for lstm-forecast, under plain Python.

python -m benchmarks.latency

The script trains at full length. Its own `roll_out` and the handed-over code then take turns on
the trained model. It exits 1 unless the outputs are the same and the gain is at least 20 times.
"""

import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import resources
from pathlib import Path
from unittest import mock

WANTED_GAIN = 20
TOLERANCE = 1e-4
WINDOWS = 20
CALLS = 20


def train():
    """The script's names, and the model that its `main` trained."""
    script = resources.files("fitscope.workloads") / "scripts" / "lstm_forecast.py"
    main = runpy.run_path(str(script))["main"]
    report = mock.Mock()
    with mock.patch.dict(main.__globals__, report_latency=report):
        main()
    return main.__globals__, report.call_args.args[0]


def ask_fitscope(model, folder):
    model.save(folder / "forecast.keras")
    command = [sys.executable, "-m", "fitscope", "latency", "--devices", "cpu"]
    subprocess.run(
        [*command, "--json", "job.json", "forecast.keras"],
        cwd=folder,
        env={**os.environ, "FITSCOPE_HOME": str(folder / "home")},
        check=True,
    )
    answers = json.loads((folder / "job.json").read_text())["result"]["answers"]
    return next(answer["fastest"] for answer in answers if answer["fastest"]["steps"] == 10)


def timed(call, *arguments):
    began = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - began, result


def main():
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    script, model = train()
    with tempfile.TemporaryDirectory() as name:
        claim = ask_fitscope(model, Path(name))
        handed_over = Path(name, "handed_over.py")
        handed_over.write_text(claim["code"])
        infer = runpy.run_path(str(handed_over), {"model": model})["infer"]
        windows = script["generate"](WINDOWS)[0]
        script["roll_out"](model, windows[0])
        infer(windows[:1])
    before, after, gaps = [], [], []
    for window in windows:
        seconds, wanted = timed(script["roll_out"], model, window)
        calls = [timed(infer, window[None]) for _ in range(CALLS)]
        before.append(seconds)
        after += [seconds for seconds, _ in calls]
        gaps.append(float(abs(calls[0][1][0] - wanted).max()))
    slow, fast = statistics.median(before), statistics.median(after)
    print(f"\nThe script's predict loop: {slow * 1000:.0f} ms, the median of {len(before)}.")
    print(f"With {claim['label']}: {fast * 1000:.2f} ms, the median of {len(after)}.")
    print(f"That is {slow / fast:.0f} times as fast. fitscope claimed {claim['speedup']:.0f}.")
    print(f"The outputs differ by {max(gaps):.1e} at most, over {WINDOWS} windows.")
    return 0 if slow / fast >= WANTED_GAIN and all(gap <= TOLERANCE for gap in gaps) else 1


if __name__ == "__main__":
    sys.exit(main())
