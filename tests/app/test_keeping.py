"""Backups, moving between databases, and thinning with age."""

import sqlite3
import time
import zipfile
from contextlib import closing

import pytest
from sqlalchemy import select

from fitscope.app.housekeeping import Housekeeping
from fitscope.app.store.backup import back_up, restore_from
from fitscope.app.store.tables import Base
from fitscope.errors import FitscopeError
from fitscope.settings import Settings
from tests.stored.contents import fill, read_all
from tests.support.lab import API, Lab, epoch


def rows(lab):
    with lab.context.database.read() as session:
        tables = Base.metadata.sorted_tables
        return {t.name: session.execute(select(t).order_by(*t.primary_key)).all() for t in tables}


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_restores_whole_into_either_database(lab, tmp_path, postgres, target):
    fill(lab)
    ada = lab.join("ada", "submitter")
    back_up(lab.settings, tmp_path / "backup.zip")
    url = postgres.new_database() if target == "postgresql" else None
    restore_from(Settings(home=tmp_path / "new", database_url=url), tmp_path / "backup.zip")
    new = Lab(tmp_path / "new", url)
    with closing(new.context.database):
        assert rows(new) == rows(lab)
        assert all(rows(new).values())
        assert read_all(new) == read_all(lab)
        request = {"workload": "tabular-mlp"}
        assert (
            new.stranger.post(f"{API}/jobs", json=request, headers=ada.headers).status_code == 201
        )


def test_neither_command_overwrites_anything(lab, tmp_path):
    lab.submit()
    back_up(lab.settings, saved := tmp_path / "backup.zip")
    before = rows(lab), saved.read_bytes()
    with pytest.raises(FitscopeError, match="exists"):
        back_up(lab.settings, saved)
    with pytest.raises(FitscopeError, match="not empty"):
        restore_from(lab.settings, saved)
    assert (rows(lab), saved.read_bytes()) == before


def test_a_backup_that_is_cut_short_or_foreign_is_refused(site, tmp_path):
    back_up(site.settings, saved := tmp_path / "backup.zip")
    saved.write_bytes(saved.read_bytes()[:-100])
    with zipfile.ZipFile(foreign := tmp_path / "photos.zip", "w") as packed:
        packed.writestr("cat.jpg", "")
    for file in (saved, foreign):
        with pytest.raises(FitscopeError, match="damaged, or is not from"):
            restore_from(Settings(home=tmp_path / "new"), file)
    with pytest.raises(FitscopeError, match="no data"):
        back_up(Settings(home=tmp_path / "empty"), tmp_path / "empty.zip")


def test_a_newer_database_is_left_byte_for_byte(tmp_path):
    Lab(tmp_path).context.database.close()
    with closing(sqlite3.connect(path := tmp_path / "fitscope.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    with pytest.raises(FitscopeError, match="newer fitscope"):
        Lab(tmp_path)
    assert path.read_bytes() == before


def test_old_samples_are_thinned_and_peaks_epochs_and_findings_kept(lab):
    def record(days_ago):
        attempt, began = lab.start_run(), time.time() - days_ago * 86400
        load = [{"cpu_percent": 99 if at == 1234 else at % 7} for at in range(3000)]
        attempt.send(
            *({"type": "sample", "time": began + at, "values": v} for at, v in enumerate(load))
        )
        parts = {"step_seconds": 1, "input_seconds": 0, "callback_seconds": 3}
        attempt.send(
            *(epoch(n, 4, steps=50, breakdown=parts, callbacks={"Save": 3}) for n in (1, 2))
        )
        attempt.finish(time=began + 3000)
        return attempt

    def load_of(attempt):
        return lab.get(f"/runs/{attempt.run_id}/samples")["cpu_percent"]

    old, recent = record(31), record(29)
    before = old.run
    Housekeeping(lab.context).tick()
    assert len(load_of(old)) == 3000
    lab.settings.retention_days = 30
    Housekeeping(lab.context).tick()
    assert (len(load_of(old)) <= 1000, max(load_of(old)), len(load_of(recent))) == (True, 99, 3000)
    assert before["findings"][0]["id"] == "slow-callback"
    assert old.run | {"notices": []} == before
    assert "thinned" in old.run["notices"][0]


def test_disk_use_is_shown(lab):
    attempt = lab.start_run()
    lab.http.put(f"{API}{attempt.path}/files", params={"path": "m.keras"}, content=bytes(5000))
    disk = lab.get("/storage")
    assert (disk["files_bytes"], disk["uploads_bytes"]) == (5000, 0)
    assert min(disk["database_bytes"], disk["free_bytes"]) > 50_000
