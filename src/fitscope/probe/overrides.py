"""Applies a run's overrides from outside the script, and records how each was applied."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from fitscope.probe.constants import Assignment, find_assignments
from fitscope.probe.ending import OverrideError
from fitscope.probe.fit_call import FitCall
from fitscope.probe.pipeline_batching import PipelineBatching
from fitscope.probe.reporter import Reporter
from fitscope.probe.work_count import Work

# Compared in lower case and without underscores.
_BATCH_SIZE_NAMES = {"batchsize", "bs"}
_EPOCHS_NAMES = {"epochs", "numepochs", "nepochs", "nbepochs", "nbepoch", "maxepochs"}

_MAKE_IT_SETTABLE = (
    "To make it settable, put `BATCH_SIZE = 32` at the top level of the script, assign it only "
    "there, and batch the training data by exactly that."
)


class Overrides:
    """Its methods raise OverrideError when an override cannot take effect."""

    def __init__(self, requested: Mapping[str, Any], reporter: Reporter) -> None:
        self.batch_size: int | None = requested.get("batch_size")
        self.epochs: int | None = requested.get("epochs")
        self._constants: Mapping[str, Any] = requested.get("constants") or {}
        self._reporter = reporter
        self._applied: dict[str, list[str]] = {}
        self._pipelines: PipelineBatching | None = None
        self._steps_follow_batch_size = False
        self._script_loops_over_epochs = False
        self._fits = 0
        self._loop_verified = False
        self._epochs_rewritten = False

    @property
    def requested(self) -> bool:
        return bool(self._constants) or self.batch_size is not None or self.epochs is not None

    def apply_to_script(self, tree: ast.Module) -> None:
        assignments = find_assignments(tree)
        for requested_name, value in self._constants.items():
            name = _resolve(requested_name, assignments)
            self._rewrite(requested_name, name, assignments[name], value)
        if self.epochs is not None:
            names = _counts_named(_EPOCHS_NAMES, assignments)
            for name in names:
                self._rewrite("epochs", name, assignments[name], self.epochs)
            self._epochs_rewritten = bool(names)
            self._script_loops_over_epochs = _loops_over(tree, names)
        if self.batch_size is not None:
            names = _counts_named(_BATCH_SIZE_NAMES, assignments)
            for name in names:
                self._rewrite("batch_size", name, assignments[name], self.batch_size)
            self._steps_follow_batch_size = bool(names) and not _fixes_steps(tree, assignments)
            if not names:
                self._pipelines = PipelineBatching(self.batch_size, self._reporter)
                self._pipelines.install()

    def apply_to_fit(self, call: FitCall, *, trial: bool) -> None:
        self._fits += 1
        if self.epochs is not None:
            single = call["epochs"] - call["initial_epoch"] == 1
            # Setting both the loop and each fit in it would square the number of epochs.
            if trial or not (single and self._script_loops_over_epochs):
                call["epochs"] = call["initial_epoch"] + self.epochs
                self._record("epochs", f"set fit's epochs argument to train {self.epochs}")
        if self.batch_size is not None:
            self._set_batch_size(call, self.batch_size)

    def verify_batches(self, work: Work, call: FitCall, *, whole_epoch: bool) -> None:
        wanted, seen = self.batch_size, work.batch_size
        if wanted is None or seen == wanted:
            return
        one_pass = whole_epoch and not call["steps_per_epoch"]
        if one_pass and work.steps == 0:
            raise OverrideError(
                f"At batch size {wanted} the training data gave no batch: it probably has fewer "
                "samples than that, and drops the remainder. Choose a smaller batch size."
            )
        if one_pass and work.steps == 1 and work.samples is not None and work.samples < wanted:
            message = (
                f"Batch size {wanted} is larger than the training data, which has "
                f"{work.samples} samples."
            )
            if self._fits == 1:
                raise OverrideError(f"{message} Choose a batch size of {work.samples} or less.")
            self._reporter.notice(f"A later fit had fewer samples than the batch size, {wanted}.")
        elif seen is None:
            raise OverrideError(
                f"Batch size {wanted} could not be confirmed, because the size of this script's "
                "batches cannot be read. Give every array in a batch the same first dimension and "
                "use steps_per_execution=1, or leave the batch size as the script has it."
            )
        else:
            raise OverrideError(
                f"Batch size {wanted} did not take effect: fit was given batches of {seen} "
                f"({call.input_kind}). {_MAKE_IT_SETTABLE}"
            )

    def verify_loop(self, planned_epochs: int | None, batch_size: int | None) -> None:
        """Only a constant can reach a hand-written loop. Call after the loop's first epoch."""
        if self.epochs is not None and not (
            self._epochs_rewritten and planned_epochs == self.epochs
        ):
            raise OverrideError(
                "The number of epochs could not be set in a hand-written loop. Put `EPOCHS = 10` "
                "at the top level of the script, and loop over `run.epochs(EPOCHS)`."
            )
        # Without a fit, nothing shows which of the script's pipelines were resized, or how safely.
        if self.batch_size is not None and (self._pipelines or batch_size != self.batch_size):
            seen = "no size that could be read" if batch_size is None else f"size {batch_size}"
            raise OverrideError(
                f"Batch size {self.batch_size} could not be confirmed in a hand-written loop, "
                f"whose batches had {seen}. {_MAKE_IT_SETTABLE}"
            )
        self._loop_verified = True

    def require_fit(self) -> None:
        """For when the script has ended."""
        if self._fits or self._loop_verified or (self.batch_size is None and self.epochs is None):
            return
        what = "batch size" if self.batch_size is not None else "number of epochs"
        raise OverrideError(
            f"The {what} could not be set, because the script ended without calling Keras' fit "
            f"in its own process. Train with fit, or leave the {what} as the script has it."
        )

    def _set_batch_size(self, call: FitCall, size: int) -> None:
        if call.input_kind == "arrays":
            call["batch_size"] = size
            self._record("batch_size", f"set fit's batch_size argument to {size}")
        if self._pipelines is not None:
            try:
                for how in self._pipelines.check(call):
                    self._record("batch_size", how)
            except OverrideError as error:
                message = f"Batch size {size} cannot be set: {error} {_MAKE_IT_SETTABLE}"
                raise OverrideError(message) from None
        steps = call["steps_per_epoch"]
        if steps and not self._steps_follow_batch_size:
            self._reporter.notice(
                f"The script fixes steps_per_epoch at {steps}, so the batch size changes how many "
                "samples an epoch trains on. Compare samples a second, not epoch times."
            )

    def _rewrite(self, override: str, name: str, assignment: Assignment, value: Any) -> None:
        if not isinstance(value, (int, float, str)):
            raise OverrideError(f"{name} can be a number, text, true or false, but not {value!r}.")
        assignment.rewrite(value)
        line = assignment.statement.lineno
        self._record(override, f"set {name} on line {line} to {value!r} (was {assignment.value!r})")

    def _record(self, override: str, how: str) -> None:
        ways = self._applied.setdefault(override, [])
        if how not in ways:
            ways.append(how)
            applied = {name: "; ".join(ways) for name, ways in self._applied.items()}
            self._reporter.write("overrides", applied=applied)


def _resolve(name: str, assignments: Mapping[str, Assignment]) -> str:
    if name in assignments:
        return name
    matches = [known for known in assignments if known.lower() == name.lower()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise OverrideError(f"{name} could mean {' or '.join(matches)}. Give the exact name.")
    known = f"It has: {', '.join(list(assignments)[:20])}." if assignments else "It has none."
    raise OverrideError(
        f"The script has no constant named {name}. {known} A constant is a top-level name that is "
        "assigned once, to a number, text, True or False."
    )


def _counts_named(names: set[str], assignments: Mapping[str, Assignment]) -> list[str]:
    return [
        name
        for name, assignment in assignments.items()
        if name.lower().replace("_", "") in names and type(assignment.value) is int
    ]


def _loops_over(tree: ast.Module, names: list[str]) -> bool:
    return any(
        isinstance(node, ast.Name) and node.id in names
        for loop in ast.walk(tree)
        if isinstance(loop, (ast.For, ast.While))
        for node in ast.walk(loop.iter if isinstance(loop, ast.For) else loop.test)
    )


def _fixes_steps(tree: ast.Module, assignments: Mapping[str, Assignment]) -> bool:
    """Whether `steps_per_epoch` is given a plain number, which no batch size can change."""
    return any(
        isinstance(node.value, ast.Constant) or getattr(node.value, "id", None) in assignments
        for node in ast.walk(tree)
        if isinstance(node, ast.keyword) and node.arg == "steps_per_epoch"
    )
