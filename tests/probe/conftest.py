import functools

import pytest

from tests.probe.harness import Preloaded, boot_without_packages


@pytest.fixture(scope="session")
def preloaded():
    parent = Preloaded()
    yield parent
    parent.close()


@pytest.fixture
def train(preloaded, tmp_path):
    """Runs a script that follows `harness.PRELUDE`, with real TensorFlow."""
    return functools.partial(preloaded.run, tmp_path)


@pytest.fixture
def boot(tmp_path):
    """Runs a script that needs no Keras."""
    return functools.partial(boot_without_packages, tmp_path)
