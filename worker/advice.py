"""Tells the user of a failed run how a job gets the package or the data that it lacked."""

import re

from fitscope.journal.outcome import Outcome
from fitscope.recording.protocol import Assignment

_NO_FILE = re.compile(r"FileNotFoundError|NotFoundError|No such file or directory")
_NO_FRAMEWORK = re.compile(r"No module named '(keras|tensorflow)'")


def add_advice(ending: Outcome, assignment: Assignment, python: str) -> Outcome:
    message = ending.get("message") or ""
    if message.startswith("ModuleNotFoundError"):
        advice = _for_a_module(message, assignment, python)
    elif assignment.kind == "project" and not assignment.data_folder and _NO_FILE.search(message):
        advice = (
            "A folder is submitted without the files that git ignores. To use data that is on the "
            "worker, give the job a data folder, as with --data-folder."
        )
    else:
        return ending
    return ending | {"message": f"{message.rstrip('.')}. {advice}"}


def _for_a_module(message: str, assignment: Assignment, python: str) -> str:
    if assignment.environment:
        return f"The job ran with {python}. Install the package there, or name another environment."
    if assignment.kind == "project":
        return "If it is a package, add it to the project's requirements.txt or pyproject.toml."
    if _NO_FRAMEWORK.search(message):  # As after the light install.
        return (
            f"The worker runs scripts with {python}. Install Keras and a backend there, as with "
            "`pip install tensorflow`, or start it with --python and an environment that has them."
        )
    return (
        f"The worker runs scripts with {python}. Submit the script's folder, with your own modules "
        "and a requirements.txt in it. Or choose another environment, with --environment for one "
        "job, or with the worker's --python for all."
    )
