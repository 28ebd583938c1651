"""The probe runs in users' environments, which may have Python 3.9 and nothing of ours."""

import ast
import sys

from tests.probe.harness import BOOT

FILES = sorted(BOOT.parent.rglob("*.py"))
STANDARD_IN_3_9 = sys.stdlib_module_names - {"annotationlib", "compression", "tomllib"}
OURS = ("fitscope.probe.", "fitscope.errors.", "fitscope.switches.", "fitscope.__version__")


def imports_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_file_is_written_for_python_3_9():
    assert BOOT.parent / "capacity" / "on_jax" / "counter.py" in FILES
    for path in FILES:
        ast.parse(path.read_text(), str(path), feature_version=(3, 9))


def test_every_file_imports_only_the_standard_library_and_the_probe():
    others = {
        (path.name, name)
        for path in FILES
        for name in imports_in(path)
        if name.partition(".")[0] not in STANDARD_IN_3_9 and not name.startswith(OURS)
    }
    assert others == {("arrays.py", "numpy")}  # inside functions, once Keras has imported it
