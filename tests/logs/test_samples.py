import json

import pytest

from tests.logs.reading import SAMPLES, found, read, times

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_reads_as_labelled(name):
    content, expected = (SAMPLES / name).read_bytes(), EXPECTED[name]
    run = read(content)
    assert times(run) == expected["epoch_seconds"]
    for epoch in run.epochs:
        counts = {
            "steps": epoch.steps,
            "samples": epoch.samples,
            None: epoch.steps or epoch.samples,
        }
        assert counts[expected["unit"]] == expected["steps_or_samples"]
    assert run.device == {True: "gpu", False: "cpu", None: None}[expected["gpu_used"]]
    assert found(run) == expected["causes"]
    lines = content.decode().replace("`", "").split("\n")
    for finding in run.findings:
        assert finding.severity == "problem"
        assert finding.lines
        for quote in finding.lines:
            assert quote.text.split()[-1].strip("…") in lines[quote.number - 1]
