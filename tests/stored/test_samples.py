"""Whatever any version stored opens whole."""

import hashlib
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import text

from benchmarks.server import wait_for
from fitscope.app.runs.findings_cache import Judging
from fitscope.app.store.backup import back_up, restore_from
from fitscope.app.store.database import Database, find_url
from fitscope.app.store.database_copy import copy_rows, find_tables
from fitscope.app.store.schema import migrate, revisions
from fitscope.probe.reporting.journal import JOURNAL_FORMAT
from fitscope.settings import Settings
from tests.stored.contents import FOLDER, journal_events, read_all
from tests.support.lab import Lab


def as_far_as(old, new):
    """`new`, without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def load_into(url, home, revision):
    """As that version would have left a PostgreSQL database."""
    urls = (find_url(Settings(home=home, database_url=each)) for each in (None, url))
    with closing(Database(next(urls))) as sample, closing(Database(next(urls))) as database:
        migrate(database, revision)
        with sample.read() as source, database.write() as target:
            copy_rows(find_tables(target.connection()), source.connection(), target.connection())


@pytest.mark.parametrize("way", ["in-place", "in-place-on-postgresql", "to-postgresql"])
@pytest.mark.parametrize("revision", revisions())
def test_each_schema_opens_whole(tmp_path, postgres, revision, way):
    home, url = shutil.copytree(FOLDER / f"schema-{revision}", tmp_path / "home"), None
    with closing(sqlite3.connect(home / "fitscope.db")) as connection:
        connection.executescript((home / "database.sql").read_text())
    answers = json.loads((home / "answers.json").read_text())
    if way == "in-place-on-postgresql":
        load_into(url := postgres.new_database(), home, revision)
    elif way == "to-postgresql":
        back_up(Settings(home=home), tmp_path / "backup.zip")
        home, url = tmp_path / "new", postgres.new_database()
        restore_from(Settings(home=home, database_url=url), tmp_path / "backup.zip")
    lab = Lab(home, url)
    with closing(lab.context.database):
        assert as_far_as(answers, read_all(lab)) == answers
        assert {run["owner"] for run in lab.get("/runs")["items"]} == {"admin"}
        history = lab.get("/history", script="train.py")
        assert (history["owner"], history["namesakes"]) == ("admin", [])


@pytest.mark.parametrize("on_postgresql", [False, True])
def test_a_token_of_schema_0002_still_signs_in(tmp_path, postgres, on_postgresql):
    url = postgres.new_database() if on_postgresql else None
    with closing(Database(find_url(Settings(home=tmp_path, database_url=url)))) as database:
        migrate(database, "0002")
        with database.write() as session:
            row = text("INSERT INTO tokens VALUES ('ada', 'viewer', :digest, 'of a cookie', 0)")
            session.execute(row, {"digest": hashlib.sha256(b"adas").hexdigest()})
    lab = Lab(tmp_path, url)
    with closing(lab.context.database):
        (browser := lab.client()).get("/?token=adas")
        assert browser.get("/api/v1/me").json()["name"] == "ada"


def test_a_run_of_schema_0004_is_found_by_its_project_and_command(tmp_path):
    home = shutil.copytree(FOLDER / "schema-0004", tmp_path / "home")
    recorded = json.dumps({"project": "garments", "command": "train.py --depth 50"})
    with closing(sqlite3.connect(home / "fitscope.db")) as connection, connection:
        connection.executescript((home / "database.sql").read_text())
        connection.execute("UPDATE attempts SET environment = ? WHERE number = 2", [recorded])
    lab = Lab(home)
    wait_for(
        lambda: Judging(lab.context).catch_up() or lab.get("/runs", q="--depth")["items"], "it"
    )
    (run,) = lab.get("/runs", q="garments --depth 50")["items"]
    assert (run["name"], run["origin"]["project"]) == ("Été", "garments")


@pytest.mark.parametrize("version", range(1, JOURNAL_FORMAT + 1))
def test_each_journal_format_opens_whole(tmp_path, version):
    lines = (FOLDER / f"journal-{version}.jsonl").read_text().splitlines()
    written, events = [json.loads(line) for line in lines if line], journal_events(version)
    assert as_far_as(written, json.loads(json.dumps(events))) == written
    attempt = (lab := Lab(tmp_path)).start_run()
    attempt.send(*events)
    counts = Counter(event["type"] for event in written)
    assert (attempt.run["status"], len(attempt.run["epochs"])) == ("succeeded", counts["epoch"])
    assert len(lab.get(f"/runs/{attempt.run_id}/samples")["time"]) == counts["sample"] > 0
