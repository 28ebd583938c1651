"""`make accuracy`: runs each case under `fitscope run`, and counts the right first findings.

    python -m benchmarks.findings [--record FOLDER] [NAME ...]

It needs an idle machine. `--record` keeps each run's JSON, as the tests of the rules read it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.findings.cases import CASES, Case
from benchmarks.server import FITSCOPE, clean_environment

_SECONDS = 300
_SPIN = f"import time\nend = time.time() + {_SECONDS}\nwhile time.time() < end: pass"
_CONCLUSIONS = ("findings", "diagnosis", "badge")


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="Parts of the cases' names.")
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    chosen = [name for name in CASES if any(part in name for part in options.names or [""])]
    right = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen:
            run = run_case(CASES[name], Path(folder))
            is_right = is_answered(CASES[name], run)
            right += is_right
            found = (f"{f['id']} ({f['severity']}, {f['share'] or 0:.0%})" for f in run["findings"])
            state = run["diagnosis"]["state"]
            print(
                f"{'ok  ' if is_right else 'MISS'} {name}: {', '.join(found) or state}", flush=True
            )
            if options.record:
                (options.record / f"{name}.json").write_text(json.dumps(_to_keep(run)) + "\n")
    print(f"{right} of {len(chosen)} right.")
    return 0 if right == len(chosen) else 1


def is_answered(case: Case, run: dict[str, Any]) -> bool:
    problems = [each["id"] for each in run["findings"] if each["severity"] == "problem"]
    notes = [each["id"] for each in run["findings"] if each["severity"] == "note"]
    if case.note and case.note not in notes:
        return False
    return problems[:1] == [case.first] if case.first else run["diagnosis"]["state"] == "healthy"


def run_case(case: Case, folder: Path) -> dict[str, Any]:
    prelude = Path(__file__).with_name("prelude.py").read_text()
    (folder / "train.py").write_text(f"{prelude}\n{case.source}\n")
    (folder / "run.json").unlink(missing_ok=True)
    command = [FITSCOPE, "run", "--json", "run.json", "train.py"]
    environment = clean_environment(folder / "home", CUDA_VISIBLE_DEVICES="-1")
    with _rivals(case.rivals):
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=_SECONDS)
    return json.loads((folder / "run.json").read_text())


@contextmanager
def _rivals(count: int) -> Iterator[None]:
    for_each_core = count * (os.cpu_count() or 1) // 2
    rivals = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in range(for_each_core)]
    try:
        yield
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def _to_keep(run: dict[str, Any]) -> dict[str, Any]:
    """Without its conclusions, or anything that names this machine's folders."""
    run = {key: value for key, value in run.items() if key not in _CONCLUSIONS}
    run["environment"] = {
        k: v for k, v in run["environment"].items() if k not in ("host", "platform")
    }
    return run | {"traceback": None}


if __name__ == "__main__":
    sys.exit(main())
