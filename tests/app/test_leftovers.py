"""A worker delivers what earlier attempts left on its disk."""

import threading
from contextlib import closing

import pytest

from fitscope.connection import Connection
from fitscope.probe.journal import JournalWriter
from fitscope.settings import Settings
from fitscope.worker.leftovers import deliver_leftovers
from fitscope.worker.run_folder import RunFolder

pytestmark = pytest.mark.parametrize("lab", ["sqlite"], indirect=True)


@pytest.fixture
def connection(lab):
    with closing(Connection("http://localhost", None)) as made:
        made.http = lab.client(headers=lab.http.headers)
        made.http.base_url = "http://localhost/api/v1"
        yield made


def left_behind(settings, attempt):
    folder = RunFolder(settings.make_folder("runs", f"{attempt.run_id}-1"))
    with closing(JournalWriter(folder.journal)) as journal:
        journal.write("begin", run_id=attempt.run_id, attempt=1)
    return folder


def test_a_folder_whose_setting_up_was_cut_short_is_delivered(lab, connection, tmp_path):
    attempt, settings = lab.start_run(), Settings(home=tmp_path / "worker")
    folder = left_behind(settings, attempt)
    (folder.path / "given.json").touch()  # As a full disk leaves it.
    deliver_leftovers(settings, connection)
    assert (attempt.run["status"], folder.path.exists()) == ("queued", False)


def test_the_lease_is_renewed_while_a_file_is_on_its_way(lab, connection, tmp_path):
    attempt, settings = lab.start_run(), Settings(home=tmp_path / "worker")
    folder = left_behind(settings, attempt)
    folder.work.mkdir(parents=True)
    folder.prepare({})
    (folder.work / "model.keras").write_text("weights")
    with closing(JournalWriter(folder.journal)) as journal:
        journal.write("end", status="succeeded")
    renewal, renewed = threading.Event(), []

    def hold_up_files(request):
        if request.method == "PUT":
            renewal.clear()
            renewed.append(renewal.wait(30))
        elif request.url.path.endswith("/events"):
            renewal.set()

    connection.http.event_hooks["request"].append(hold_up_files)
    deliver_leftovers(settings, connection)
    assert renewed == [True]
    assert attempt.run["status"] == "succeeded"
    assert [file["path"] for file in attempt.run["files"]] == ["model.keras"]
