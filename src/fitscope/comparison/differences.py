"""The recorded facts that are not the same in every configuration."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from fitscope.comparison.cells import Group
from fitscope.recording.axes import AXES
from fitscope.recording.values import Record
from fitscope.runs.config_keys import flatten_all
from fitscope.schemas import Run
from fitscope.units import as_logged, join

_MOST_CONFIG_KEYS = 50
_NOT_SET = "not set"
_UNKNOWN = "unknown"

# The facts that each axis is meant to change.
_FOLLOWS = {
    "device": ("Hardware", "CUDA_VISIBLE_DEVICES", "Host", "Usable cores"),
    **{axis.override: axis.changes for axis in AXES},
}
_FROM_SETTINGS = {
    "XLA": "jit_compile",
    "Precision": "dtype_policy",
    "Steps per execution": "steps_per_execution",
    "Eager": "run_eagerly",
    "Optimizer": "optimizer",
    "Learning rate": "learning_rate",
    "Input": "input_kind",
    "Validation": "validation",
}


class Difference(Record):
    name: str
    values: list[str]
    """One for each configuration, in the order of `cells`."""
    expected: bool
    """True when it was varied on purpose, or follows from a setting that was."""

    @property
    def quoted(self) -> str:
        values = [value for value in dict.fromkeys(self.values) if value != _UNKNOWN]
        return f"{self.name} ({join([value[:60] for value in values])})"


def find_differences(groups: Sequence[Group]) -> list[Difference]:
    """Between jobs or runs that the user put side by side, other code and configs are expected."""
    has_sides = len({group.side for group in groups}) > 1
    started = [[run for run in group.runs if has_sides and run.attempt] for group in groups]
    cells = [group.counted or runs for group, runs in zip(groups, started, strict=True)]
    is_proof = any(group.runs[0].overrides.proving for group in groups)
    of_code = [
        *_differing([[dict(_code_facts(run, has_sides)) for run in cell] for cell in cells]),
        *islice(_differing(_config_keys(cells)), _MOST_CONFIG_KEYS),
    ]
    of_setting = list(_differing([[dict(_facts(run)) for run in cell] for cell in cells]))
    expected = _expected_facts(groups) | {name for name, _ in of_code if has_sides or is_proof}
    return [
        Difference(
            name=name,
            values=[" or ".join(values) or _UNKNOWN for values in seen],
            expected=name in expected and all(len(values) < 2 for values in seen),
        )
        for name, seen in of_code + of_setting
    ]


def _differing(facts: list[list[dict[str, str]]]) -> Iterator[tuple[str, list[list[str]]]]:
    """From the facts of each run of each cell, each cell's values of those that differ."""
    for name in dict.fromkeys(name for of_cell in facts for each in of_cell for name in each):
        is_variable = name.isupper() and "_" in name  # Not being set is a value of its own.
        missing = _NOT_SET if is_variable else _UNKNOWN
        seen = [list(dict.fromkeys(each.get(name, missing) for each in cell)) for cell in facts]
        if len({value for values in seen for value in values} - {_UNKNOWN}) > 1:
            yield name, seen


def _code_facts(run: Run, has_sides: bool) -> Iterator[tuple[str, str]]:
    origin = run.origin
    facts: dict[str, Any] = {
        "Commit": origin.commit and origin.commit[:10],
        "Uncommitted changes": None if origin.dirty is None else "yes" if origin.dirty else "no",
    }
    if has_sides:  # Within a job, these follow from its settings.
        facts |= {"Project": origin.project, "Branch": origin.branch}
        facts["Config files"] = ", ".join(each.file for each in run.configs) or None
        if run.job_id and not run.overrides.arguments:
            facts["Arguments"] = " ".join(run.args) or "none"
        facts |= {f"{name} (logged)": as_logged(value) for name, value in run.logged.items()}
    return ((name, _text(value)) for name, value in facts.items() if value is not None)


def _config_keys(cells: list[list[Run]]) -> list[list[dict[str, str]]]:
    """By key alone where that is clear, so that two files of different names are compared."""
    by_run = {run.id: flatten_all(run.configs) for cell in cells for run in cell}
    uses = [Counter(key for _, key in keys) for keys in by_run.values()]
    repeated = {key for counts in uses for key, count in counts.items() if count > 1}
    named = {
        run_id: {
            f"{key} ({file if key in repeated else 'config'})": value
            for (file, key), value in keys.items()
        }
        for run_id, keys in by_run.items()
    }
    unset = {name: _NOT_SET for keys in named.values() for name in keys}
    return [[named[run.id] and unset | named[run.id] for run in cell] for cell in cells]


def _expected_facts(groups: Sequence[Group]) -> set[str]:
    axes = [{"device": group.cell.device_label, **group.cell.settings} for group in groups]
    names = {name for each in axes for name in each}
    varied = {name for name in names if len({each.get(name) for each in axes}) > 1}
    # A tuning's changes are among the script's own settings.
    expected = {fact for name in varied for fact in _FOLLOWS.get(name.removeprefix("script:"), ())}
    if any(name.startswith("script:") for name in varied):  # It may set these on purpose.
        expected |= {"Parameters", "Optimizer", "Learning rate"}
    if len({group.side for group in groups}) > 1:  # Which the user chose to put side by side.
        expected |= {"Script", "Command"}
    return expected


def _facts(run: Run) -> Iterator[tuple[str, str]]:
    environment = run.environment
    facts: dict[str, Any] = {
        "Script": run.workload or run.script,
        "Command": environment.get("command"),
        "Hardware": run.device_name,
        "Usable cores": run.number("hardware", "cpu", "usable_cores"),
        "Host": environment.get("host"),
        "Python": environment.get("python"),
        "Backend": environment.get("backend"),
        "Threads": environment.get("threads"),
    }
    for section in (environment.get("versions"), environment.get("variables")):
        facts |= section if isinstance(section, dict) else {}
    for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS"):
        facts.pop(name, None)  # A worker sets it, and the hardware tells more.
    if fit := run.timed_fit:
        facts |= {name: getattr(fit.settings, key) for name, key in _FROM_SETTINGS.items()}
        if facts["Backend"] == "torch":
            facts["torch.compile"] = facts.pop("XLA")
        facts["Parameters"] = fit.model.parameters if fit.model else None
    return ((name, _text(value)) for name, value in facts.items() if value is not None)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_text(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    return str(value)
