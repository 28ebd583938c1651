import re
import time

import numpy as np
import pytest
from sqlalchemy import event

from fitscope.app.devices import device_queries
from fitscope.app.housekeeping import Housekeeping
from fitscope.app.pages.overview import load_graph
from fitscope.runs.series import Series
from tests.app.queue.test_unusable_card import checkup
from tests.support.lab import device, epoch

HOSTILE = "<i>&x"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """Devices stay online however slow the machine is."""
    monkeypatch.setattr(device_queries, "_SILENT_SECONDS", 3600)


def part(page, element_id):
    """The text of an element that holds none of its own kind."""
    html = re.search(rf'(?s)<(\w+)[^>]* id="{element_id}"[^>]*>(.*?)</\1>', page)[2]
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def card(device_id, percent, **fields):
    values = {"gpu_percent": percent, "gpu_memory_used_bytes": 2**30}
    samples = [{"time": time.time(), "values": values}]
    return device(device_id, memory_bytes=2**33, samples=samples, **fields)


def start_locally(lab, number, device_id, *more, **begin):
    run_id = f"{number:012x}"
    events = [
        {"type": "begin", "run_id": run_id, "attempt": 1, "source": "command", **begin},
        {"type": "environment", "values": {"hardware": {"gpu": {"id": device_id}}}},
        {"type": "fit", "fit": 1, "weights_device": "GPU:0"},
        *more,
    ]
    numbered = list(enumerate(({"time": time.time(), **each} for each in events), 1))
    lab.post(f"/runs/{run_id}/attempts/1/events", {"after": 0, "events": numbered})
    return run_id


def test_the_graph_keeps_a_spike_and_leaves_a_gap_for_what_is_unknown():
    times = np.arange(3, 303, 0.2)
    load = np.where((times > 100) & (times < 200), np.nan, 0)
    load[10] = 97
    samples = Series.from_columns(times.tolist(), {"gpu_percent": load})

    trace = load_graph.trace(samples, "gpu_percent", 100, now=302.9)

    assert (trace.peak, trace.means[0]) == (97, pytest.approx(97 / 15))
    assert trace.line.count("M") == trace.area.count("z") == 2
    assert np.isnan(trace.means[35:60]).all()
    assert load_graph.trace(samples, "gpu_memory_used_bytes", 100, 302.9).line == ""
    assert load_graph.trace(samples, "gpu_percent", None, 302.9).line == ""


def test_each_device_says_its_load_and_who_is_on_it(lab, monkeypatch):
    stranger = {"pid": 41, "name": HOSTILE, "memory_bytes": 2**30}
    lab.report(
        "a",
        card("a-gpu-0", 93),
        card("a-gpu-1", 40, other_processes=[stranger]),
        card("a-gpu-2", None, unavailable={"gpu_percent": "Not supported."}),
    )
    lab.post(
        "/hosts/b/heartbeat", {"devices": [card("b-gpu", 0)], "checkup": {"result": checkup()}}
    )
    start_locally(lab, 1, "a-gpu-0", name="wide")

    page = lab.http.get("/").text
    assert "In use GPU load 93% Memory 1 GiB of 8 GiB admin · wide · local" in part(
        page, "device-a-gpu-0"
    )
    assert "1 process: &lt;i&gt;&amp;x (41, 1 GiB)" in part(page, "device-a-gpu-1")
    assert re.search("GPU load – .* Not supported", part(page, "device-a-gpu-2"))
    assert re.search("Unusable .* No libraries", part(page, "device-b-gpu"))

    monkeypatch.setattr(device_queries, "_SILENT_SECONDS", 0)
    assert "Offline GPU load – Memory –" in part(lab.http.get("/").text, "device-a-gpu-0")


def test_it_shows_what_runs_what_waits_and_what_has_ended(lab):
    ended = lab.start_run(name="broken")
    ended.finish(status="failed", message="It broke.")
    Housekeeping(lab.context).tick()
    going = lab.start_run(name=HOSTILE, tags=[HOSTILE], batch_sizes=[8, 16, 32])
    progress = {"type": "progress", "fit": 1, "epoch": 3, "epochs": 4, "step": 0, "steps": 10}
    going.send({"type": "fit", "fit": 1}, epoch(1, 30), epoch(2, 20), progress)
    lab.submit(name="later", devices=["cpu"])

    page = lab.http.get("/").text
    assert HOSTILE not in page
    assert "1 of 1 device in use · 1 run in progress · 3 waiting" in part(page, "totals")
    assert "about 40 s left 20.0 s an epoch 50.0 samples/s" in part(page, f"run-{going.run_id}")
    assert re.search("1 &lt;i.* 2 runs .* 3 later admin · 1 run", part(page, "queue"))
    assert re.search("broken .* It broke.$", part(page, "results"))


def test_a_viewer_is_offered_nothing_that_would_be_refused(lab):
    page = lab.join("guest", "viewer").get("/").text
    assert "No runs yet" in page
    assert "/examples/" not in page
    assert "/jobs/new" not in page


def test_a_large_team_costs_no_more_queries_and_its_busy_devices_come_first(lab):
    def grow(hosts):
        for host in hosts:
            devices = [device(f"h{host:02}-gpu-{number}") for number in range(5)]
            result = {"checked_at": host, "gpu_works": True}
            lab.post(
                f"/hosts/h{host:02}/heartbeat", {"devices": devices, "checkup": {"result": result}}
            )
            start_locally(lab, host, devices[4]["id"])
        lab.submit(devices=["gpu"])
        queries = []

        def note(_connection, _cursor, statement, *_):
            queries.append(statement)

        event.listen(lab.context.database.engine, "before_cursor_execute", note)
        page = lab.http.get("/").text
        event.remove(lab.context.database.engine, "before_cursor_execute", note)
        return page, len(queries)

    _, with_50 = grow(range(10))
    page, with_200 = grow(range(10, 40))

    assert 0 < with_200 <= with_50
    assert re.findall(r' id="device-h\d+-gpu-(\d)"', page) == ["4"] * 8
    assert "4 more machines" in page
    assert "40 of 200 devices in use · 40 runs in progress" in part(page, "totals")
    assert lab.http.get("/devices?host=h07").text.count('data-chart="/api/v1/devices/h07-') == 5
    assert lab.http.get("/devices").text.count("data-chart=") == 5


def test_the_lists_show_labels_and_where_a_run_comes_from(lab):
    origin = {"project": "garments", "commit": "3f2a9c1" + "0" * 33, "branch": "main"}
    job = lab.submit(name="wide", tags=["a&b"], note=HOSTILE, origin=origin, repeats=2)
    for path in ("/jobs", "/runs"):
        page = lab.http.get(path).text
        row = part(page, f"job-{job['id']}")
        assert "garments · 3f2a9c1 on main &lt;i&gt;&amp;x" in row
        assert f'href="{path}?q=a%26b"' in page


def test_an_open_job_longer_than_a_page_links_to_all_its_trials(lab):
    job = lab.submit(repeats=5)
    page = lab.http.get("/runs", params={"open": job["id"], "limit": 3}).text
    assert page.count('id="run-') == 3
    assert f'href="?limit=3&amp;job={job["id"]}">List all 5 trials' in page
    assert lab.http.get("/runs", params={"job": job["id"]}).text.count('id="run-') == 5
