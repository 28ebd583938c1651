"""A worker delivers what earlier attempts left on its disk."""

from contextlib import closing

import pytest

from fitscope.connection import Connection
from fitscope.probe.journal import JournalWriter
from fitscope.settings import Settings
from fitscope.worker.leftovers import deliver_leftovers
from fitscope.worker.run_folder import RunFolder


@pytest.mark.parametrize("lab", ["sqlite"], indirect=True)
def test_a_folder_whose_setting_up_was_cut_short_is_delivered(lab, tmp_path):
    attempt, settings = lab.start_run(), Settings(home=tmp_path / "worker")
    folder = RunFolder(settings.make_folder("runs", f"{attempt.run_id}-1"))
    with closing(JournalWriter(folder.journal)) as journal:
        journal.write("begin", run_id=attempt.run_id, attempt=1)
    (folder.path / "given.json").touch()  # As a full disk leaves it.
    with closing(connection := Connection("http://localhost", None)):
        connection.http = lab.client(headers=lab.http.headers)
        connection.http.base_url = "http://localhost/api/v1"
        deliver_leftovers(settings, connection)
    assert (attempt.run["status"], folder.path.exists()) == ("queued", False)
