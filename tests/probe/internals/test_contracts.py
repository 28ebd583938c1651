"""Each private name that the probe uses still means what it did, in the real libraries."""

import ast
import functools
import json
import re
from pathlib import Path

import pytest

from tests.probe.harness import BOOT, Process
from tests.probe.internals.contract import EVERYWHERE, KERAS_3, contracts_for
from tests.support.environments import keras_options

HERE = Path(__file__).parent
MODULES = sorted(BOOT.with_name("internals").glob("[a-z]*.py"))


@pytest.fixture(scope="module")
def failures_in(tmp_path_factory):
    @functools.cache
    def check(environment, release):
        folder = tmp_path_factory.mktemp(environment)
        arguments = ["-m", "tests.probe.internals.contract", environment]
        options = keras_options(environment, release, BOOT.parents[2], HERE.parents[2])
        outcome = Process(folder, arguments, **options).outcome()
        assert outcome.code == 0, outcome.stderr
        return json.loads((folder / "failures.json").read_text())

    return check


@pytest.mark.parametrize(
    ("environment", "release", "contract"),
    [
        (environment, release, name)
        for release, environments in (("newest", EVERYWHERE), ("oldest", KERAS_3))
        for environment in environments
        for name in contracts_for(environment)
    ],
)
def test_the_contract_holds(failures_in, environment, release, contract):
    failure = failures_in(environment, release)[contract]
    assert failure is None, failure


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_all_that_a_module_offers_has_a_contract(module):
    offered = set()
    for node in ast.parse(module.read_text()).body:
        targets = getattr(node, "targets", ())
        offered.update([node.name] if hasattr(node, "name") else (each.id for each in targets))
    contracts = (HERE / "contracts" / module.name).read_text()
    checked = set(re.findall(rf"\b{module.stem}\.(\w+)", contracts))
    assert {name for name in offered if not name.startswith("_")} <= checked
