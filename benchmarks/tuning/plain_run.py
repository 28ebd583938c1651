"""Times a script under plain Python, from when Keras' `verbose=2` lines appear."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

_EPOCH_END = re.compile(r"^\d+/\d+ - .*\bloss: ")


@dataclass(frozen=True)
class PlainRun:
    steady_seconds: float
    """Its median epoch after the first, times its number of epochs."""
    fit_seconds: float
    lowest_loss: float


def run_plainly(script: Path) -> PlainRun:
    began, ends, losses = None, [], []
    with subprocess.Popen(
        [sys.executable, "-u", script.name],
        cwd=script.parent,
        env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        for line in process.stdout or ():
            if line.startswith("Epoch 1/"):
                began = time.perf_counter()
            elif _EPOCH_END.match(line):
                ends.append(time.perf_counter())
                metrics = dict(re.findall(r"(\w+): (\S+)", line))
                losses.append(float(metrics.get("val_loss") or metrics["loss"]))
    if process.returncode or began is None or len(ends) < 2:
        raise RuntimeError(f"{script} failed, or did not print two epochs with verbose=2.")
    epoch_seconds = median(later - earlier for earlier, later in pairwise(ends))
    return PlainRun(epoch_seconds * len(ends), ends[-1] - began, min(losses))
