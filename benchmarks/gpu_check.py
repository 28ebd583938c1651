"""`make gpu-check`: runs the doctor, trains on a real NVIDIA card, and checks the readings.

It writes the figures, with the recordings behind them, to gpu-check.json or to the file named.
KERAS_BACKEND chooses the backend.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.gpu_findings import check_findings
from benchmarks.server import Server, wait_for
from fitscope import units
from fitscope.doctor.chain import judge_facts
from fitscope.doctor.gather import gather
from fitscope.doctor.printing import to_text
from fitscope.doctor.steps import Examiner
from fitscope.hardware.devices import discover

Reading = dict[str, float | None]

# fitscope's column: nvidia-smi's field, the factor between them, and the slack between means.
COLUMNS = {
    "gpu_percent": ("utilization.gpu", 1, 10),
    "gpu_memory_used_bytes": ("memory.used", 2**20, 2**29),
    "gpu_power_watts": ("power.draw", 1, 15),
    "gpu_temperature_celsius": ("temperature.gpu", 1, 3),
    "gpu_clock_mhz": ("clocks.sm", 1, 150),
}
# From one sample, where a CPU can win, to where a card should.
_SIZES = [1, 8, 64, 512]
_FEWEST_READINGS = 10
_JOB_SECONDS = 900


def main(report_path: Path) -> int:
    inventory = discover("check")
    cards = [device for device in inventory.devices if device.kind == "gpu"]
    if not cards:
        print(f"gpu-check failed: this machine has no usable NVIDIA card. {inventory.gpu_note}")
        return 1
    card = cards[0]
    facts = gather(Examiner(sys.executable))
    checkup = judge_facts(facts)
    doctor = {"checkup": checkup.model_dump(), "facts": facts.model_dump()}
    print(to_text(checkup))
    if not checkup.gpu_works:
        report_path.write_text(
            json.dumps({"faults": [checkup.summary], "doctor": doctor}, indent=1)
        )
        print(f"gpu-check failed: {checkup.summary} What the doctor saw is in {report_path}.")
        return 1
    variables = {"FITSCOPE_HOST_ID": "check", "CUDA_VISIBLE_DEVICES": card.uuid or ""}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), variables) as server:
        wait_for(lambda: len(server.online_devices()) == 2, "the GPU's worker")
        with watch_with_nvidia_smi(card.uuid or "") as reference:
            load_run = _train(server, ["gpu"], [256], epochs=4, full_size=True)[1][0]
        samples = server.get(f"/runs/{load_run['id']}/samples")
        job, runs = _train(server, ["cpu", "gpu"], _SIZES, quick=True, repeats=3)
        comparison = server.get(f"/jobs/{job['id']}/comparison")
        wrong_findings, cases = check_findings(server, card.uuid or "")
    agreement = compare_readings(samples, reference, _steady_window(load_run))
    faults = [fault for run in (load_run, *runs) for fault in _run_faults(run)]
    faults += [row["fault"] for row in agreement.values() if row["fault"]]
    faults += wrong_findings
    if not comparison["verdict"]["crossovers"]:
        faults.append("The CPU and the GPU were not timed at any batch size in common.")
    faults += [
        f"The doctor did not time the {each.operation} on the CPU."
        for each in checkup.speeds
        if not each.cpu_seconds
    ]
    report = {
        "card": {"name": card.name, **card.details},
        "backend": os.environ.get("KERAS_BACKEND", "tensorflow"),
        "faults": faults,
        "doctor": doctor,
        "cases": cases,
        "agreement": agreement,
        "comparison": comparison,
        "recordings": {"runs": [load_run, *runs], "samples": samples, "nvidia_smi": reference},
    }
    report_path.write_text(json.dumps(report, indent=1))
    _print(report, report_path)
    return 1 if faults else 0


@contextmanager
def watch_with_nvidia_smi(uuid: str) -> Iterator[list[Reading]]:
    fields = ",".join(field for field, _, _ in COLUMNS.values())
    command = ["nvidia-smi", "-i", uuid, f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    readings: list[Reading] = []
    stop = threading.Event()

    def poll() -> None:
        while not stop.wait(0.1):
            line = subprocess.run(command, capture_output=True, text=True, timeout=30).stdout
            readings.append({"time": time.time(), **parse_reading(line)})

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield readings
    finally:
        stop.set()
        thread.join()


def parse_reading(line: str) -> Reading:
    reading: Reading = dict.fromkeys(COLUMNS)
    for (column, (_, factor, _)), text in zip(COLUMNS.items(), line.split(","), strict=False):
        if text.strip().replace(".", "", 1).isdecimal():  # Not "[N/A]".
            reading[column] = float(text) * factor
    return reading


def compare_readings(
    samples: dict[str, list[Any]], reference: list[Reading], window: tuple[float, float]
) -> dict[str, dict[str, Any]]:
    """Compares means, since the two never read at the same instant."""
    rows = [dict(zip(samples, row, strict=True)) for row in zip(*samples.values(), strict=True)]
    agreement = {}
    for column, (_, _, slack) in COLUMNS.items():
        ours, theirs = _mean(rows, column, window), _mean(reference, column, window)
        fault = None
        if theirs is None and column == "gpu_percent":
            fault = "nvidia-smi gave too few readings of the load during steady training."
        elif theirs is not None and (ours is None or abs(ours - theirs) > slack):
            fault = f"{column} is {units.number(ours)} but nvidia-smi says {units.number(theirs)}."
        elif column == "gpu_percent" and not ours:
            fault = "The card showed no load during training."
        agreement[column] = {"fitscope": ours, "nvidia_smi": theirs, "fault": fault}
    return agreement


def _mean(rows: list[Any], column: str, window: tuple[float, float]) -> float | None:
    inside = (row.get(column) for row in rows if window[0] <= row["time"] <= window[1])
    known = [value for value in inside if value is not None]
    return fmean(known) if len(known) >= _FEWEST_READINGS else None


def _train(
    server: Server, devices: list[str], sizes: list[int], *, full_size: bool = False, **request: Any
) -> tuple[Any, list[Any]]:
    # Its data is generated, so the check needs no download.
    job = server.submit(
        "cifar-cnn",
        devices=devices,
        batch_sizes=sizes,
        parameters={"full_size": full_size, "augment": full_size},
        **request,
    )
    job = server.finished(f"/jobs/{job['id']}", _JOB_SECONDS)
    return job, [server.get(f"/runs/{run['id']}") for run in job["runs"]]


def _steady_window(run: Any) -> tuple[float, float]:
    steady = [epoch for epoch in run["epochs"] if not epoch["warmup"]]
    if not steady:
        return 0, 0
    return steady[0]["started_at"], steady[-1]["started_at"] + steady[-1]["seconds"]


def _run_faults(run: Any) -> Iterator[str]:
    name = f"The {run['device']} run at batch {run['batch_size']}"
    if run["status"] != "succeeded":
        yield f"{name} failed: {run['error']}"
    elif run["device"].upper() not in (run["fits"][0]["weights_device"] or ""):
        yield f"{name} had its weights on {run['fits'][0]['weights_device']}."
    elif run["device"] == "gpu" and not run["load"]["framework_peak_bytes"]:
        yield f"{name} did not report the framework's peak memory."


def _print(report: dict[str, Any], path: Path) -> None:
    print(f"{report['card']['name']}, Keras on {report['backend']}")
    for column, row in report["agreement"].items():
        ours, theirs = units.number(row["fitscope"]), units.number(row["nvidia_smi"])
        print(f"  {column}: {ours} (nvidia-smi: {theirs})")
    for cell in report["comparison"]["cells"]:
        rate = units.number(cell["samples_per_second"])
        print(f"  {cell['device']} at batch {cell['batch_size']}: {rate} samples a second")
    for sentence in report["comparison"]["verdict"]["sentences"]:
        print(f"  {sentence}")
    for fault in report["faults"]:
        print(f"FAILED: {fault}")
    print(f"The figures and recordings are in {path}.")


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "gpu-check.json")))
