"""What was typed in the form for a new job, or given in its address."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from fitscope.app import workloads
from fitscope.jobs import proving_request, typed_lists
from fitscope.jobs.latency_request import OWN_FIELDS
from fitscope.recording.axes import AXES, BY_FIELD, Words
from fitscope.recording.values import storable
from fitscope.schemas import Workload
from fitscope.switches import SWITCH_WORDS

UPLOAD = "upload"
PATH = "path"
"""The two choices that are not workloads: a file to upload, and a script on the worker's disk."""

_PARAMETER = "parameters."
_PLACEHOLDER = re.compile(r"\{\w+\}")
_TEXT_FIELDS = (
    *("name", "tags", "note", "args", "epochs", "repeats", "time_limit_minutes", "vary", "fit"),
    *("budget_seconds", "metric", "environment", "data_folder", "secrets_from"),
    *BY_FIELD,
    *OWN_FIELDS,
    *proving_request.OWN_FIELDS,
)
_TRAIN, _TUNE, _LATENCY, _PROVE = "train", "tune", "latency", "prove"
KINDS_OF = {
    **{axis.field: (_TRAIN, _LATENCY) if axis.latency else (_TRAIN,) for axis in AXES},
    **dict.fromkeys(("vary", "repeats", "quick", "profile", "trial"), (_TRAIN,)),
    "epochs": (_TRAIN, _TUNE, _PROVE),
    "data": (_TRAIN, _TUNE),
    "time_limit_minutes": (_TRAIN, _LATENCY),
    **dict.fromkeys(("budget_seconds", "metric"), (_TUNE, _PROVE)),
    **dict.fromkeys(proving_request.OWN_FIELDS, (_PROVE,)),
    **dict.fromkeys(OWN_FIELDS, (_LATENCY,)),
}
"""The fields that only some kinds of job have. For the others they are hidden, and ignored."""


@dataclass
class JobForm:
    workload: str
    path: str
    entry: str
    data: str
    devices: list[str]
    texts: dict[str, str]
    parameters: dict[str, str]
    """As typed."""
    copy_of: str = ""
    """The workload that `entry` and `parameters` are for. A file in its place inherits them."""
    origin: str = ""
    """As JSON, the commit that the copied job's upload was made from. No other file has it."""
    kind: str = _TRAIN
    trial: bool = False
    quick: bool = False
    profile: bool = False
    only_looking: bool = False
    """True when the form should come back with the upload's settings, and queue nothing."""
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, values: Iterable[tuple[str, str]]) -> "JobForm":
        pairs = [(key, storable(value)) for key, value in values]

        def joined(name: str) -> str:
            return ", ".join(value for key, value in pairs if key == name)

        def ticked(name: str) -> bool:
            return SWITCH_WORDS.get(joined(name).strip().lower() or "off", True)

        workload, path = joined("workload") or workloads.list_built_in()[0].id, joined("path")
        if workloads.is_path(workload):
            workload, path = PATH, workload
        # The form names the workload too, since it holds the switches of them all.
        owner = joined("copy_of") or workload if workload == UPLOAD else workload
        entry = joined(f"{owner}:entry") or joined("entry")
        prefixes = [_PARAMETER]
        if joined(f"{owner}:shown_entry") in ("", entry):  # Or they are another script's.
            prefixes.append(f"{owner}:{_PARAMETER}")
        return cls(
            workload=workload,
            path=path.strip(),
            entry=entry,
            data=joined("data"),
            devices=joined("devices").replace(",", " ").split(),
            texts={name: joined(name).replace("\r\n", "\n") for name in _TEXT_FIELDS},
            parameters={
                key.partition(_PARAMETER)[2]: value
                for key, value in pairs
                if key.startswith(tuple(prefixes))
            },
            copy_of=owner if joined("workload") and owner != UPLOAD else "",
            origin=joined(f"{workload}:origin"),
            kind=joined("kind") or _TRAIN,
            trial=ticked("trial"),
            quick=ticked("quick"),
            profile=ticked("profile"),
            only_looking=ticked("look"),
        )

    def applies(self, name: str) -> bool:
        return self.kind in KINDS_OF.get(name, (self.kind,))

    def choices(self, name: str, words: Words) -> dict[str, bool]:
        """Whether each word is ticked. One that an address gave wrongly is offered to untick."""
        try:
            typed = typed_lists.items_of(self.texts[name])
        except ValueError:
            typed = [self.texts[name]]
        ticked = list(dict.fromkeys(_usual_word(each, words) for each in typed))
        offered = dict.fromkeys([*words.examples, *ticked])
        in_order = iter(ticked)  # The first is the comparison's baseline.
        return {next(in_order) if word in ticked else word: word in ticked for word in offered}

    def edits(self, shown: Workload | None) -> dict[str, str]:
        """The switches that differ from that workload's own values."""
        # A browser strips the line breaks from a field's value, which is no change by the user.
        defaults = {
            each.name: str(each.default).replace("\r", "").replace("\n", "")
            for each in (shown.parameters if shown else [])
        }
        return {name: text for name, text in self.parameters.items() if text != defaults.get(name)}

    def typed(self, name: str) -> str | None:
        """What was typed for a switch, whose name a link may give in any case."""
        folded = {key.lower(): value for key, value in self.parameters.items()}
        return self.parameters.get(name, folded.get(name.lower()))


def _usual_word(typed: str, words: Words) -> str:
    try:
        return words.word_for(*typed_lists.axis_values([typed], words))
    except ValueError:
        return typed


def prefilled_address(request: Mapping[str, Any]) -> str:
    """The form, filled in from a job's request."""
    query = {
        key: value for key, value in request.items() if key not in ("parameters", "trained_by")
    }
    query |= {f"{_PARAMETER}{k}": value for k, value in request.get("parameters", {}).items()}
    if origin := query.pop("origin", None):
        query[f"{request['workload']}:origin"] = json.dumps(origin)
    if seconds := query.pop("time_limit_seconds", None):
        query["time_limit_minutes"] = f"{seconds / 60:g}"
    for name in query.keys() & BY_FIELD:
        query[name] = [BY_FIELD[name].as_typed(value) for value in query[name]]
    if query.pop("auto_range", False):
        query["batch_sizes"] = [*query.get("batch_sizes", []), "auto"]
    if deadline := query.get("deadline_seconds"):
        query["deadline_seconds"] = f"{deadline * 1000:g} ms"
    if "vary" in query:
        lists = query["vary"].items()
        query["vary"] = "; ".join(f"{k} = {', '.join(map(str, values))}" for k, values in lists)
    if "args" in query:
        query["args"] = " ".join(
            each if _PLACEHOLDER.fullmatch(each) else shlex.quote(each) for each in query["args"]
        )
    return f"/jobs/new?{urlencode(query, doseq=True)}"
