"""A recurrent layer cannot use the GPU's fused kernel."""

from fitscope.analysis.comparison.wording import join
from fitscope.analysis.rules.case import Case
from fitscope.analysis.rules.rule import Hit, rule
from fitscope.probe.changes.cudnn import obstacles, recurrent_kind
from fitscope.recording.measurements import Layer

_NEVER_FUSED = ("SimpleRNN", "RNN")
# The kernel is commonly five or more times as fast as the loop.
_GAIN = 0.8
_LEAST_WEIGHT = 0.4


@rule("cudnn-fallback", follows=("eager-mode",))
def check(case: Case) -> Hit | None:
    """An LSTM or GRU has an argument that keeps it off the cuDNN kernel, which Keras 3 does not
    warn of. Plain `dropout` is fine. On a GPU the estimate is four fifths of those layers' part of
    the step. On a CPU it is a note, as it is for a `SimpleRNN` or a cell in `RNN`, which have no
    kernel."""
    slow = [(layer, found) for layer in case.layers if (found := obstacles(layer, case.backend))]
    if slow:
        return _describe(case, slow)
    plain = next((layer for layer in case.layers if recurrent_kind(layer) in _NEVER_FUSED), None)
    if plain is None:
        return None
    activation = plain.settings.get("activation", "tanh")
    also = "" if activation == "tanh" else f" Nor would an LSTM with activation={activation!r}."
    return Hit(
        f"On a GPU, the layer {plain.name} has no fused kernel",
        f"A {recurrent_kind(plain)} cannot use cuDNN, so a GPU runs it one time step at a time."
        + also,
        "For a GPU, use an LSTM or GRU layer with its default activations.",
        only_a_note=True,
        cost=None if case.on_gpu else "Nothing on this CPU",
    )


def _describe(case: Case, slow: list[tuple[Layer, list[tuple[str, object, object]]]]) -> Hit:
    clauses = [
        f"{layer.name} has {', '.join(f'{name}={value!r}' for name, value, _ in found)}"
        for layer, found in slow
    ]
    wanted = {name: needed for _, found in slow for name, _, needed in found}
    dense = sum(each.parameters or 0 for each in case.layers if each.class_name != "Embedding")
    weight = max(_LEAST_WEIGHT, sum(layer.parameters or 0 for layer, _ in slow) / max(1, dense))
    first, (argument, _, _) = slow[0][0], slow[0][1][0]
    arguments = ", ".join(f"{name}={value!r}" for name, value in wanted.items())
    keeps = "keeps" if case.on_gpu else "would keep"
    dropout = " Plain dropout is allowed." if "recurrent_dropout" in wanted else ""
    return Hit(
        f"{'The' if case.on_gpu else 'On a GPU, the'} argument {argument} {keeps} the layer "
        f"{first.name} off the cuDNN kernel",
        f"The layer {join(clauses, '; ')}. Without the kernel, a GPU runs one time step at a time.",
        f"Use the values that cuDNN needs, and check that it still learns as well.{dropout}",
        {"step": _GAIN * min(1, weight)} if case.on_gpu and case.pace else {},
        code=f"keras.layers.{recurrent_kind(first)}(..., {arguments})",
        cost=None if case.on_gpu else "Nothing on this CPU",
    )
