"""Checks a job's `parameters` against the constants that its script has."""

from typing import Any

from fitscope.app import workloads
from fitscope.app.problems import InvalidError
from fitscope.recording.protocol import Constant
from fitscope.schemas import Workload
from fitscope.workloads.source import LONGEST_TEXT, set_parameter


def resolve(given: dict[str, Any], workload: Workload) -> dict[str, Constant]:
    """The script's own names, with values of the script's own types."""
    constants: dict[str, Constant] = {}
    faults = {}
    for name, value in given.items():
        try:
            if workloads.is_path(workload.id):
                constants[name] = _leave_to_worker(value)
            else:
                constants.update([set_parameter(name, value, workload.parameters)])
        except ValueError as error:
            faults[f"parameters.{name[:60]}"] = str(error)
    if faults:
        raise InvalidError(faults)
    return constants


def _leave_to_worker(value: Any) -> Constant:
    """Only the worker can read a script on its disk, so it checks the names and the types."""
    if isinstance(value, int | float | str) and len(str(value)) <= LONGEST_TEXT:
        return value
    raise ValueError(f"Give a number, true, false or text of up to {LONGEST_TEXT:,} characters.")
