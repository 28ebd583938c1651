import importlib
import time

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import select, text

from fitscope.app.http.ordering import read_page
from fitscope.app.runs.run_queries import RunFilters
from fitscope.app.store.tables import RunRow
from tests.support.lab import API, epoch

SHOWN = {
    "created_at": lambda run: run["created_at"],
    "name": lambda run: run["name"].lower(),
    "status": lambda run: run["status"],
    "device": lambda run: run["device_kind"],
    "batch_size": lambda run: run["batch_size"],
    "epoch_seconds": lambda run: run["epoch_seconds"],
    "samples_per_second": lambda run: run["samples_per_second"],
}
SORTS = [sign + name for name in SHOWN for sign in ("", "-")]


def record(lab, number, name, *events):
    begin = {"type": "begin", "run_id": f"{number:012x}", "attempt": 1, "source": "command"}
    all_events = [begin | {"name": name}, *events, {"type": "end", "status": "succeeded"}]
    stamped = [{"time": time.time(), **event} for event in all_events]
    batch = {"after": 0, "events": list(enumerate(stamped, 1))}
    lab.post(f"/runs/{number:012x}/attempts/1/events", batch)


@pytest.fixture
def runs(lab):
    """With ties, unknowns, a projection, and jobs whose runs are far apart in every order."""
    lab.report()
    lab.submit(name="Middle", batch_sizes=[8, 64, 512], repeats=2)
    for seconds in (3, 1, 9):
        lab.claim_offers()[0].finish(5, seconds)
    for number, (name, seconds) in enumerate([("alpha", 3), ("Zulu", 0.5), ("beta", 3)]):
        record(lab, number, name, epoch(1, 9, batch_size=64), epoch(2, seconds, batch_size=64))
    record(lab, 3, "never trains")
    projection = {"fit": 1, "steps_timed": 5, "step_seconds": 1, "epoch_seconds": 4}
    record(lab, 4, "quick", {"type": "projection", "batch_size": 16, **projection})
    lab.submit(name="waiting", repeats=7)
    return lab.get("/runs", view="brief")["items"]


def in_pages(lab, **params):
    found, cursor = [], ""
    while cursor is not None:
        page = lab.get("/runs", view="brief", cursor=cursor, **params)
        found, cursor = found + page["items"], page["next"]
    return found


def folded_in_pages(lab, **params):
    found, cursor = [], ""
    while cursor is not None:
        filters = RunFilters(cursor=cursor, **params)
        with lab.context.database.read() as session:
            rows, cursor = read_page(
                session, RunRow, filters.conditions(), filters.order(), filters, fold=True
            )
            found += [row.id for row in rows]
    return found


def test_pages_give_every_run_once_in_order_with_unknowns_last(lab, runs):
    for sort in SORTS:
        found = in_pages(lab, sort=sort, limit=5)
        values = [*map(SHOWN[sort.lstrip("-")], found)]
        known = sorted((each for each in values if each is not None), reverse=sort[0] == "-")

        assert sorted(run["id"] for run in found) == sorted(run["id"] for run in runs), sort
        assert values == known + [None] * (len(runs) - len(known)), sort


def test_a_folded_job_stands_once_where_its_first_matching_run_does(lab, runs):
    for sort in SORTS:
        for narrower in ({}, {"status": "queued"}):
            firsts = {}
            for run in in_pages(lab, sort=sort, **narrower):
                firsts.setdefault(run["job_id"] or run["id"], run["id"])

            for limit in (1, 3):
                found = folded_in_pages(lab, sort=sort, limit=limit, **narrower)
                assert found == [*firsts.values()], (sort, narrower, limit)


def test_a_run_that_arrives_between_pages_shifts_nothing(lab, runs):
    whole = [run["id"] for run in in_pages(lab, sort="epoch_seconds")]
    cursor = lab.get("/runs", sort="epoch_seconds", limit=3)["next"]
    record(lab, 9, "quickest", epoch(1, 1), epoch(2, 0.01))

    second = lab.get("/runs", sort="epoch_seconds", limit=3, cursor=cursor)["items"]
    assert [run["id"] for run in second] == whole[3:6]


def test_an_unknown_sort_and_another_sorts_cursor_are_refused(lab, runs):
    cursor = lab.get("/runs", sort="name", limit=1)["next"]
    for params, words in [
        ({"sort": "speed"}, "Sort by one of"),
        ({"sort": "status", "cursor": cursor}, "sorted another way"),
        ({"sort": "batch_size", "cursor": cursor}, "unchanged"),
        ({"cursor": "é"}, "unchanged"),
    ]:
        response = lab.http.get(f"{API}/runs", params=params)
        assert response.status_code == 422
        assert words in response.text


def test_the_migration_fills_the_figures_of_old_runs(lab, runs):
    migration = importlib.import_module("fitscope.migrations.versions.0005_labels")
    names = ("batch_size", "epoch_seconds", "samples_per_second")
    with lab.context.database.engine.begin() as connection:
        connection.execute(text(f"UPDATE runs SET {', '.join(f'{name} = NULL' for name in names)}"))
        with Operations.context(MigrationContext.configure(connection)):
            migration._fill_figures()
        stored = connection.execute(select(*RunRow.__table__.c[("id", *names)])).all()

    assert set(map(tuple, stored)) == {tuple(run[name] for name in ("id", *names)) for run in runs}
