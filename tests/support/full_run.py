"""Constructed events of a run with something on every tab of its page."""

import time

from tests.support.lab import epoch
from tests.support.timed_lines import TIMED_LINES

MARKUP = "</script></textarea><img src=x onerror=alert(1)>'\""


def full_run():
    """It trains two models, waits for its input, and has a slow callback."""
    now = time.time()
    spent = {"step_seconds": 1, "input_seconds": 6, "callback_seconds": 3}
    measured = {"steps": 40, "breakdown": spent, "callbacks": {"Saver": 3}}
    place = {"file": "train.py", "line": 3, "function": "<module>"}
    origin = {"project": "cats", "commit": "3f2a9c1d", "branch": "main", "slurm_job": "48213"}
    events = [
        {"type": "environment", "values": origin | {"dirty": True}},
        *({"type": "sample", "time": now + n, "values": {"cpu_percent": 37}} for n in range(3)),
        {"type": "output", "text": "Loaded the cats.\n"},
        {"type": "config", "file": "base.yaml", "text": f"api_key: hunter23\ntitle: {MARKUP}\n"},
        {"type": "logged", "values": {"test_accuracy": 0.9125, MARKUP: 1234567}},
        *TIMED_LINES,
    ]
    for fit, count in [(1, 2), (2, 3)]:
        events.append({"type": "fit", "fit": fit, "place": place})
        for number in range(1, count + 1):
            metrics = {"loss": 6 / number, MARKUP: 1}
            events.append(epoch(number, 10, fit=fit, stage=fit, metrics=metrics, **measured))
    return events
