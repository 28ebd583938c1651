"""The built-in workloads. The scripts are only read here, never imported."""

import ast
from dataclasses import dataclass
from functools import cache
from importlib import resources

# In the order in which they are offered: the healthy one on real data comes first.
_IDS = ("fashion-cnn", "tabular-mlp", "masked-rnn", "lstm-forecast", "char-lstm", "cifar-cnn")


@dataclass(frozen=True)
class BuiltIn:
    id: str
    file_name: str
    title: str
    description: str
    data: str
    source: bytes


@cache
def built_ins() -> dict[str, BuiltIn]:
    return {workload_id: _read(workload_id) for workload_id in _IDS}


def _read(workload_id: str) -> BuiltIn:
    file_name = f"{workload_id.replace('-', '_')}.py"
    source = (resources.files(__name__) / "scripts" / file_name).read_bytes()
    docstring = ast.get_docstring(ast.parse(source)) or ""
    title, description, data = (" ".join(part.split()) for part in docstring.split("\n\n")[:3])
    return BuiltIn(workload_id, file_name, title, description, data.removeprefix("Data: "), source)
