"""Backups, moving between databases, and thinning with age."""

import os
import shutil
import sqlite3
import time
import zipfile
from contextlib import closing
from pathlib import Path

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
        assert [name for name, found in rows(new).items() if not found] == ["sessions"]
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


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    """Those of a backup with three runs and one stored file."""
    lab = Lab(home := tmp_path_factory.mktemp("saved"))
    with closing(lab.context.database):
        fill(lab)
        back_up(lab.settings, home / "backup.zip")
    with zipfile.ZipFile(home / "backup.zip") as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def restore(members, folder):
    with zipfile.ZipFile(folder / "again.zip", "w") as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return restore_from(Settings(home=folder / "new"), folder / "again.zip")


@pytest.mark.parametrize(("top", "slash"), [("backup/", "/"), ("./", "/"), ("", "\\")])
def test_a_backup_that_was_zipped_again_restores_whole(members, tmp_path, caplog, top, slash):
    again = {top + name.replace("/", slash): content for name, content in members.items()}
    assert restore(again | {"__MACOSX/backup/._fitscope.db": b"x"}, tmp_path) == 4
    (name,) = members.keys() - {"fitscope.db"}
    assert (tmp_path / "new" / name).read_bytes() == members[name]
    assert "lacks" not in caplog.text


def test_a_data_folder_that_was_zipped_by_hand_keeps_its_newest_rows(tmp_path):
    lab = Lab(tmp_path / "home")
    with closing(lab.context.database):
        lab.submit()
        zipped = shutil.make_archive(tmp_path / "home", "zip", tmp_path, "home")
    assert restore_from(Settings(home=tmp_path / "new"), Path(zipped)) == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[: len(content) // 2], "cannot be read"),
        (lambda content: content[:-20_000] + bytes(20_000), "is corrupt|cannot be read"),
        ("DROP TABLE epochs", "no table epochs"),
        ("DELETE FROM jobs", "rows are missing"),
        ("UPDATE alembic_version SET version_num = '9999'", "newer fitscope"),
    ],
)
def test_a_fault_in_a_backups_database_names_the_backup(members, tmp_path, damage, cause):
    (path := tmp_path / "edited.db").write_bytes(members["fitscope.db"])
    if callable(damage):
        path.write_bytes(damage(path.read_bytes()))
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(damage)
    with pytest.raises(FitscopeError, match=f"again.zip .*({cause})"):
        restore(members | {"fitscope.db": path.read_bytes()}, tmp_path)
    assert not any((tmp_path / "new").iterdir())


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_damage_is_named_however_the_backup_was_compressed(members, tmp_path, method):
    with zipfile.ZipFile(again := tmp_path / "again.zip", "w", method) as packed:
        packed.writestr("fitscope.db", members["fitscope.db"])
    content = again.read_bytes()
    again.write_bytes(content[:60] + b"\xff" * 200 + content[260:])
    with pytest.raises(FitscopeError, match="incomplete, or is not a readable zip"):
        restore_from(Settings(home=tmp_path / "new"), again)


def test_a_cell_that_is_not_json_stops_a_restore_and_a_good_one_can_follow(members, tmp_path):
    (path := tmp_path / "edited.db").write_bytes(members["fitscope.db"])
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("UPDATE epochs SET details = '{oops'")
    with pytest.raises(FitscopeError, match=r"again\.zip .* is not JSON"):
        restore(members | {"fitscope.db": path.read_bytes()}, tmp_path)
    assert restore(members, tmp_path) == 4


def test_both_commands_say_when_stored_files_are_missing(members, tmp_path, caplog):
    assert restore({"fitscope.db": members["fitscope.db"]}, tmp_path) == 4
    assert "again.zip lacks 1 of" in caplog.text
    back_up(Settings(home=tmp_path / "new"), tmp_path / "backup.zip")
    assert "new lacks 1 of" in caplog.text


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
    assert "downsampled" in old.run["notices"][0]


def test_a_file_that_a_killed_server_was_taking_is_cleared_away(site):
    (left := site.context.files.name_arrival()).touch()
    os.utime(left, (0, 0))
    address = f"{API}{site.start_run().path}/files"
    assert site.http.put(address, params={"path": "m.keras"}, content=b"m").status_code == 204
    assert not any(left.parent.iterdir())


def test_disk_use_is_shown(lab):
    attempt = lab.start_run()
    lab.http.put(f"{API}{attempt.path}/files", params={"path": "m.keras"}, content=bytes(5000))
    disk = lab.get("/storage")
    assert (disk["files_bytes"], disk["uploads_bytes"]) == (5000, 0)
    assert min(disk["database_bytes"], disk["free_bytes"]) > 50_000
