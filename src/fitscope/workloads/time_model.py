"""The script of a latency run on a saved model: it loads the model, and makes inputs for it."""

from __future__ import annotations

import sys
from time import perf_counter

from fitscope.probe.latency.takeover import Takeover
from fitscope.workloads import train_model

_OPEN_LENGTH = 64
_SAMPLES = 64


def main(path: str) -> None:
    takeover = Takeover.current
    began = perf_counter()
    model = train_model.load(path, for_training=False)
    load_seconds = perf_counter() - began
    inputs = train_model.by_name(model, "input")
    for name, tensor in inputs.items():
        if train_model.dtype_name(tensor) == "string":
            sys.exit(
                f"The input {name} takes text, which is not generated. Time the script that "
                "trains the model: its own data is then used."
            )
    length = takeover.plan.get("sequence_length") or _OPEN_LENGTH
    is_open = any(None in tuple(tensor.shape[1:]) for tensor in inputs.values())
    samples = train_model.generate_inputs(model, inputs, _SAMPLES, length)
    takeover.at_load(
        model,
        train_model.pack(model, "input", samples),
        load_seconds=load_seconds,
        open_length=length if is_open else None,
    )


if __name__ == "__main__":
    main(sys.argv[1])
