import time

import pytest

from tests.support.lab import Lab


def _open(tmp_path, url):
    lab = Lab(tmp_path / "home", url)
    yield lab
    lab.context.database.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def lab(request, tmp_path):
    """Every test of the store runs on both databases, so that they cannot drift apart."""
    is_sqlite = request.param == "sqlite"
    url = None if is_sqlite else request.getfixturevalue("postgres").new_database()
    yield from _open(tmp_path, url)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One server for a module's tests that do not depend on what it holds."""
    yield from _open(tmp_path_factory.mktemp("site"), None)


@pytest.fixture
def pass_time(monkeypatch, lab):
    """Moves the clock on, with the dispatcher ticking and host `a` reporting as they would."""
    real, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])

    def advance(seconds, step=3):
        for _ in range(0, seconds, step):
            ahead[0] += step
            lab.report()
            lab.dispatcher.tick()

    return advance
