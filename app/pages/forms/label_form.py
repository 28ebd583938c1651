"""The form for a run's or a job's name, tags and note."""

from dataclasses import dataclass, field
from typing import Annotated, Self

from fastapi import Depends, Form
from pydantic import ValidationError

from fitscope.probe.outbox.labels import LONGEST_NAME, LONGEST_NOTE, LONGEST_TAG, MOST_TAGS
from fitscope.recording.labels import Labels
from fitscope.recording.values import storable
from fitscope.schemas import Job, RunBrief

_LIMITS = {
    "name": f"A name may have up to {LONGEST_NAME} characters.",
    "tags": f"Give up to {MOST_TAGS} tags, of up to {LONGEST_TAG} characters each.",
    "note": f"A note may have up to {LONGEST_NOTE:,} characters.",
}


@dataclass
class LabelForm:
    name: str
    tags: str
    note: str
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, item: Job | RunBrief) -> Self:
        return cls(item.name, ", ".join(item.tags), item.note or "")

    def read(self) -> Labels | None:
        """None when it has `errors`."""
        note = self.note.replace("\r\n", "\n")  # As a browser sends it, a line break counts twice.
        try:
            return Labels.model_validate({"name": self.name, "tags": self.tags, "note": note})
        except ValidationError as error:
            wrong = {fault["loc"][0] for fault in error.errors()}
            self.errors = {name: limit for name, limit in _LIMITS.items() if name in wrong}
            return None


_Typed = Annotated[str, Form()]


def _receive(name: _Typed = "", tags: _Typed = "", note: _Typed = "") -> LabelForm:
    return LabelForm(*map(storable, (name, tags, note)))


SentLabels = Annotated[LabelForm, Depends(_receive)]
