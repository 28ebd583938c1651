"""What a run or a job is found by: the words that people give it, and where it comes from."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from fitscope.probe.outbox.labels import (
    LONGEST_NAME,
    LONGEST_NOTE,
    LONGEST_TAG,
    MOST_TAGS,
    split_tags,
)
from fitscope.recording.values import Record, Text


def _read_tags(value: Any) -> Any:
    items = [value] if isinstance(value, str) else [] if value is None else value
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        return value
    return split_tags(items)


def _tidy_note(note: str | None) -> str | None:
    return "\n".join((note or "").splitlines()).strip() or None


Tags = Annotated[
    list[Annotated[Text, Field(max_length=LONGEST_TAG)]],
    Field(max_length=MOST_TAGS),
    BeforeValidator(_read_tags),
]
Note = Annotated[Annotated[Text, Field(max_length=LONGEST_NOTE)] | None, AfterValidator(_tidy_note)]


class Labels(Record):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    name: Text | None = Field(None, max_length=LONGEST_NAME)
    """A name that is empty or null goes back to the script's."""
    tags: Tags = []
    """A list, or text with commas. They replace the tags that it has."""
    note: Note = None

    def as_changes(self, usual_name: str) -> dict[str, Any]:
        changes = self.model_dump(exclude_unset=True)
        if "name" in changes:
            changes["name"] = " ".join((self.name or "").split()) or usual_name
        return changes


_Fact = Annotated[Text, Field(max_length=300)] | None


class Origin(Record):
    """Where a run comes from. What does not apply, or is not known, is null."""

    project: _Fact = None
    """The name of the script's folder, or of the one above a folder such as `src`."""
    commit: _Fact = None
    branch: _Fact = None
    dirty: bool | None = None
    """Whether a file that git tracks differed from that commit."""
    slurm_job: _Fact = None
    slurm_name: _Fact = None

    @classmethod
    def of_environment(cls, values: Mapping[str, Any]) -> Self:
        names = cls.model_fields.keys() - {"dirty"}
        texts = {name: text[:300] for name in names if isinstance(text := values.get(name), str)}
        dirty = values.get("dirty")
        return cls(**texts, dirty=dirty if isinstance(dirty, bool) else None)

    @property
    def revision(self) -> str | None:
        """Such as `3f2a9c1 on main, with changes`."""
        if not self.commit:
            return None
        branch = f" on {self.branch}" if self.branch else ""
        return f"{self.commit[:7]}{branch}{', with changes' if self.dirty else ''}"
