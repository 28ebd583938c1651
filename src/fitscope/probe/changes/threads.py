"""As many CPU threads as cores, or one, where handing work over costs more than doing it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fitscope.probe.changes.change import Change, Proposal, Situation
from fitscope.probe.overrides.threads import Threads

if TYPE_CHECKING:
    from fitscope.patching.editor import Editor
    from fitscope.recording.tuning import Original

_LONGEST_SMALL_STEP_SECONDS = 0.01


class SetThreads(Change):
    name = "threads"
    override = Threads
    mends = ("thread-count",)
    rounds_differently = True
    where = "Right after importing TensorFlow."

    def propose(self, seen: Situation) -> Iterator[Proposal]:
        if seen.on_gpu or seen.backend != "tensorflow":
            return
        if "thread-count" in seen.findings:
            yield self.keeping(seen.cores)
        if seen.cores > 1 and (seen.step_seconds or 1) <= _LONGEST_SMALL_STEP_SECONDS:
            yield self.keeping(1)

    def describe(self, value: Any) -> str:
        return f"{value} thread{'s' * (value != 1)}"

    def write(self, editor: Editor, value: Any, original: Original) -> None:
        editor.set_threads(value)

    def snippet(self, value: Any) -> str:
        return "\n".join(
            f"tf.config.threading.set_{pool}_op_parallelism_threads({value})"
            for pool in ("intra", "inter")
        )
