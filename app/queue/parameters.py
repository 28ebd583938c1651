"""Checks a job's `parameters` against the constants that its script has."""

import math
from typing import Any

from fitscope.app.problems import InvalidError, quoted
from fitscope.recording.protocol import Constant
from fitscope.schemas import Parameter

_BOOLEANS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
_LONGEST_TEXT = 2000


def resolve(given: dict[str, Any], parameters: list[Parameter]) -> dict[str, Constant]:
    """The script's own names, with values of the script's own types."""
    constants: dict[str, Constant] = {}
    faults = {}
    for name, value in given.items():
        try:
            parameter = _find(name, parameters)
            constants[parameter.name] = _convert(value, parameter)
        except ValueError as error:
            faults[f"parameters.{name[:60]}"] = str(error)
    if faults:
        raise InvalidError(faults)
    return constants


def _find(name: str, parameters: list[Parameter]) -> Parameter:
    matches = [each for each in parameters if each.name == name] or [
        each for each in parameters if each.name.lower() == name.lower().replace("-", "_")
    ]
    if len(matches) == 1:
        return matches[0]
    known = ", ".join(each.name for each in parameters) or "none"
    raise ValueError(f"The script has no top-level constant of that name. It has: {known}.")


def _convert(value: Any, parameter: Parameter) -> Constant:
    text = str(value).strip()
    if parameter.choices:
        for choice in sorted(parameter.choices, key=lambda choice: str(choice) != text):
            if str(choice).lower() == text.lower():
                return choice
        expected = f"one of {', '.join(map(str, parameter.choices))}"
    elif isinstance(parameter.default, bool):
        if text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        expected = "true or false"
    elif isinstance(parameter.default, str):
        if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
            return value
        expected = f"text of up to {_LONGEST_TEXT:,} characters"
    else:
        whole = isinstance(parameter.default, int)
        if (number := _number(text, whole)) is not None:
            return number
        expected = "a whole number" if whole else "a number"
    raise ValueError(f"{parameter.name} must be {expected}, not {quoted(value)}.")


def _number(text: str, whole: bool) -> int | float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if not whole:
        return number if math.isfinite(number) else None
    return int(number) if number.is_integer() and abs(number) <= 2**53 else None
