"""A real PostgreSQL server, for the tests that leave it running."""

import pytest

from benchmarks.team.services import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server
