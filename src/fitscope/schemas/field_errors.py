"""What is wrong with a request, field by field, for the server and the commands alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, Field

from fitscope.errors import FitscopeError
from fitscope.recording.values import Text

_MOST_FAULTS = 10


class Fault(BaseModel):
    field: Text = Field(examples=["batch_sizes"])
    message: Text = Field(examples=["A batch size must be at least 1, not 0."])


class InvalidError(FitscopeError):
    def __init__(self, messages: Mapping[str, str]) -> None:
        """`messages` says what is wrong with each field."""
        self.faults = [Fault(field=field, message=text) for field, text in messages.items()]
        del self.faults[_MOST_FAULTS:]
        super().__init__(" ".join(f"{fault.field}: {fault.message}" for fault in self.faults))


def from_validation(errors: Iterable[Mapping[str, Any]]) -> InvalidError:
    """Reword pydantic's errors, without repeating the input, which may be huge."""
    messages: dict[str, str] = {}
    for error in errors:
        place = [str(part) for part in error["loc"]]
        if place[:1] in (["body"], ["query"], ["path"]) and len(place) > 1:
            place = place[1:]
        text = str(error["msg"]).removeprefix("Value error, ").rstrip(".")
        if error["type"] == "json_invalid":
            place, text = ["body"], f"This is not valid JSON ({error['ctx']['error']})"
        elif error["type"] == "extra_forbidden":
            text = "There is no such field"
        elif error["type"] == "too_long":  # pydantic calls the characters of some texts items.
            unit = "characters" if isinstance(error["input"], str) else "items"
            text = f"It may have at most {error['ctx']['max_length']:,} {unit}"
        elif isinstance(error.get("input"), bytes):
            text = "Send JSON, with the header Content-Type: application/json"
        messages.setdefault(place[0][:80] if place else "body", f"{text}.")
    return InvalidError(messages)
