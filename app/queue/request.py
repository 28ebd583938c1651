"""What a job asks for, read as generously as is safe."""

import re
import shlex
import unicodedata
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from fitscope.app.problems import quoted
from fitscope.recording.values import Text, storable

MAX_RUNS = 500
MAX_BATCH_SIZE = 2**24
MAX_EPOCHS = 10**7
BATCH_SIZE_PLACEHOLDER = "{batch_size}"

_LONGEST_LIST_TEXT = 10_000
_LONGEST_ARGUMENTS = 10_000
_GROUPED_DIGITS = re.compile(r"[0-9]{1,3}(,[0-9]{3})+")


class JobRequest(BaseModel):
    """Only `workload` is required. What is left out stays as the script has it."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_extra={
            "examples": [
                {
                    "workload": "tabular-mlp",
                    "devices": ["cpu"],
                    "batch_sizes": [10, 256],
                    "epochs": 3,
                    "repeats": 1,
                }
            ]
        },
    )

    workload: Text = Field(min_length=1, max_length=1000)
    """A built-in workload's id, an upload's, or the absolute path of a .py on the worker's disk."""
    args: list[Text] = []
    """A list, or text to split as a shell would. `{batch_size}` becomes the run's batch size."""
    entry: Text | None = Field(None, max_length=1100)
    """The script or notebook to run inside a project. Left out: the obvious one."""
    data: Text | None = Field(None, max_length=200)
    """For a model, the id of an uploaded .npz. Left out: generated data."""
    name: Text | None = Field(None, max_length=200)
    devices: list[Annotated[Text, Field(max_length=200)]] = Field([], max_length=MAX_RUNS)
    """Kinds (`cpu`, `gpu`) or ids. Left out: a GPU if one is online, or else the CPU."""
    batch_sizes: list[int] = []
    """A list, or text such as `32, 64`."""
    epochs: int | None = None
    repeats: int = 1
    parameters: dict[Text, Any] = Field({}, max_length=200)
    """New values for the script's top-level constants, by name in any case."""
    time_limit_seconds: float | None = Field(None, gt=0, le=10**8)
    """For each run. Left out: none."""
    trial: bool = False
    """End with the script's first `fit`, and discard its saves. Several runs are always trials."""

    @field_validator("args", mode="before")
    @classmethod
    def _read_args(cls, value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        if sum(len(str(item)) + 1 for item in items) > _LONGEST_ARGUMENTS:
            raise ValueError(f"The arguments may have up to {_LONGEST_ARGUMENTS:,} characters")
        if not isinstance(value, str):
            return [str(item) if type(item) in (int, float) else item for item in items if value]
        try:
            return shlex.split(re.sub(r"\\\r?\n", "", value))
        except ValueError:
            raise ValueError("A quotation mark is not closed, or a backslash comes last") from None

    @field_validator("devices", mode="before")
    @classmethod
    def _read_devices(cls, value: Any) -> Any:
        return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value or []

    @field_validator("batch_sizes", mode="before")
    @classmethod
    def _read_batch_sizes(cls, value: Any) -> list[int]:
        if isinstance(value, str):
            value = _split(value)
        items = value if isinstance(value, list) else [] if value is None else [value]
        if len(items) > MAX_RUNS:
            raise ValueError(f"A job may have up to {MAX_RUNS} runs, not {len(items):,}")
        sizes = (_whole_number(item, "A batch size", MAX_BATCH_SIZE) for item in items)
        return list(dict.fromkeys(sizes))

    @field_validator("epochs", "repeats", mode="before")
    @classmethod
    def _read_count(cls, value: Any, info: ValidationInfo) -> int | None:
        is_epochs = info.field_name == "epochs"
        if value is None or (isinstance(value, str) and not value.strip()):
            return None if is_epochs else 1
        most = MAX_EPOCHS if is_epochs else MAX_RUNS
        return _whole_number(value, f"The number of {info.field_name}", most)

    @field_validator("parameters", mode="before")
    @classmethod
    def _read_parameters(cls, value: Any) -> Any:
        return storable(value) if value is not None else {}


def _split(text: str) -> list[str]:
    if len(text) > _LONGEST_LIST_TEXT:
        raise ValueError(f"That is too long for a list of up to {MAX_RUNS} numbers")
    text = "".join(
        letter
        for letter in unicodedata.normalize("NFKC", text)
        if unicodedata.category(letter) != "Cf"  # Pasted text brings invisible marks.
    )
    items = re.findall(r"[^\s,;、]+", text.strip().lstrip("[(").rstrip("])"))
    for before, item in pairwise(items):
        if re.fullmatch(r"0[0-9]{2}", item):
            raise ValueError(
                f"{quoted(f'{before},{item}')} could be one number or two. "
                "Write numbers without thousands separators"
            )
    return items


def _whole_number(value: Any, what: str, most: int) -> int:
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).strip()
        if _GROUPED_DIGITS.fullmatch(text) or re.fullmatch(r"[+-]?[0-9]{1,18}", text):
            value = int(text.replace(",", ""))
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise ValueError(f"{what} must be a whole number, not {quoted(storable(str(value)))}")
    if not 1 <= value <= most:
        raise ValueError(f"{what} must be from 1 to {most:,}, not {str(value)[:40]}")
    return value
