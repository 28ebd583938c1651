import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.logs.reading import read
from tests.support.environments import other_python


@pytest.mark.parametrize("version", ["keras3", "keras2"])
def test_real_output_reads_back(version, tmp_path):
    python = sys.executable if version == "keras3" else other_python("keras2")
    command = [python, Path(__file__).with_name("real_training.py"), tmp_path / "seen.json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True)
    run, seen = read(done.stdout), json.loads((tmp_path / "seen.json").read_text())
    assert [(e.stage, e.epoch, e.steps) for e in run.epochs] == [
        (stage, number, 8) for stage in (1, 2) for number in (1, 2)
    ]
    for epoch, truth in zip(run.epochs, seen, strict=True):
        assert epoch.metrics["val_loss"] == pytest.approx(truth["val_loss"], abs=1e-4)
        assert epoch.seconds == pytest.approx(truth["seconds"], abs=0.6)
    bars = run.evidence.log.other_bars
    assert (bars.with_metrics, bars.without_metrics) == (2, 2)
