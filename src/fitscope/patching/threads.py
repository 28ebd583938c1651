"""Sets the sizes of TensorFlow's thread pools."""

from fitscope.patching.arguments import Parameter, set_arguments
from fitscope.patching.draft import Draft
from fitscope.patching.imports import add_setting, tensorflow_name
from fitscope.patching.values import is_top_level

_SETTERS = ("set_intra_op_parallelism_threads", "set_inter_op_parallelism_threads")


def set_threads(draft: Draft, count: int) -> None:
    script = draft.script
    set_arguments(draft, [Parameter(c, "num_threads", 0) for c in script.calls(_SETTERS)], count)
    for setter in _SETTERS:
        # A call under an `if` or in a function may never run.
        if not any(is_top_level(script, call) for call in script.calls({setter})):
            code = f"{tensorflow_name(draft)}.config.threading.{setter}({count})"
            add_setting(draft, setter, code)
