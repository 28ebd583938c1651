from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing

import pytest

from tests.hardware.child import Child
from tests.nvml_standin import StandInDriver


@pytest.fixture(scope="session")
def compiled_driver(tmp_path_factory: pytest.TempPathFactory) -> StandInDriver:
    return StandInDriver(tmp_path_factory.mktemp("nvml"))


@pytest.fixture
def driver(compiled_driver: StandInDriver) -> StandInDriver:
    """A healthy driver with one card."""
    compiled_driver.reset()
    return compiled_driver


@pytest.fixture(scope="module")
def child(compiled_driver: StandInDriver) -> Iterator[Child]:
    """Shared by a module's tests, so NVML may be initialised in it already."""
    with closing(Child(compiled_driver.environ)) as process:
        yield process


@pytest.fixture
def fresh_child() -> Iterator[Callable[[Mapping[str, str]], Child]]:
    """Starts children that have not loaded NVML yet."""
    with ExitStack() as children:
        yield lambda environ: children.enter_context(closing(Child(environ)))
