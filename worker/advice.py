"""Tells the user of a failed run how a job gets the package or the data that it lacked."""

import re

from fitscope.journal.outcome import Outcome
from fitscope.recording.protocol import Assignment
from fitscope.worker.files.staging import Staged

_NO_FILE = re.compile(r"FileNotFoundError|NotFoundError|No such file or directory")


def add_advice(ending: Outcome, assignment: Assignment, staged: Staged, python: str) -> Outcome:
    message = ending.get("message") or ""
    if message.startswith("ModuleNotFoundError"):
        advice = _for_a_module(assignment, staged, python)
    elif assignment.kind == "project" and not staged.data_folder and _NO_FILE.search(message):
        advice = (
            "A folder is submitted without the files that git ignores. To use data that is on the "
            "worker, give the job a data folder, as with --data-folder."
        )
    else:
        return ending
    return ending | {"message": f"{message.rstrip('.')}. {advice}"}


def _for_a_module(assignment: Assignment, staged: Staged, python: str) -> str:
    if assignment.environment:
        return f"The job ran with {python}. Install the package there, or name another environment."
    if staged.project:
        return "If it is a package, add it to the project's requirements.txt or pyproject.toml."
    return (
        f"The worker runs scripts with {python}. Submit the script's folder, with your own modules "
        "and a requirements.txt in it, or name an environment on the worker with --environment."
    )
