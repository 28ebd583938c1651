"""`import fitscope` is light, and its names load on first use."""

import pytest

import fitscope
from fitscope.errors import FitscopeError
from tests.probe.harness import Process

LIST_IMPORTS = """
import sys
before = set(sys.modules)
{}
print(*(name for name in set(sys.modules) - before
        if name.partition(".")[0] not in sys.stdlib_module_names))
"""


def imported_by(folder, statement):
    outcome = Process(folder, ["-c", LIST_IMPORTS.format(statement)]).outcome()
    assert outcome.code == 0, outcome.stderr
    return outcome.stdout.split()


def test_importing_the_package_loads_nothing_else(tmp_path):
    assert imported_by(tmp_path, "import fitscope") == ["fitscope"]


def test_the_callback_and_record_load_only_the_probe(tmp_path):
    names = imported_by(tmp_path, "from fitscope import Callback, FitscopeError, log, record")
    others = {name for name in names if not name.startswith("fitscope.probe")}
    assert others == {"fitscope", "fitscope.errors", "fitscope.switches"}


def test_names_are_found_on_first_use():
    assert fitscope.FitscopeError is FitscopeError
    assert {"Callback", "Client", "log", "record"} <= set(dir(fitscope))
    with pytest.raises(AttributeError, match="no attribute 'recrod'"):
        _ = fitscope.recrod
