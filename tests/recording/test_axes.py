"""Walks the table of axes, and finds each on every surface that its row promises."""

import csv
import html
import re
import subprocess
import sys
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from fitscope import Client
from fitscope.cli.main import app
from fitscope.local.jobs import local_job
from fitscope.probe.overrides import requested
from fitscope.recording.axes import AXES, BATCH_SIZE, Numbers
from tests.support.lab import API, TOKEN, Lab

each_axis = pytest.mark.parametrize("axis", AXES, ids=lambda axis: axis.field)

# Loads the table with one more row, and then runs this file's tests of that row.
WITH_ANOTHER_ROW = """\
import importlib.util, pathlib, sys, pytest
ROW = 'Axis("loaders", "loader", "Loaders", "loader", "Reads.", Words.of("thread", "process")),'
spec = importlib.util.find_spec("fitscope.recording.axes")
source = pathlib.Path(spec.origin).read_text().replace("\\n)\\n", f"\\n{ROW}\\n)\\n")
sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
exec(source, vars(module))
sys.exit(pytest.main([sys.argv[1], "-q", "-k", "loaders and not probe", "-p", "no:cacheprovider"]))
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("axes"))
    lab.report()
    yield lab
    lab.context.database.close()


@pytest.fixture
def client(lab, monkeypatch, tmp_path):
    """`Client` and the commands reach the app in this process."""
    monkeypatch.setenv("FITSCOPE_HOME", str(tmp_path))
    monkeypatch.setenv("FITSCOPE_URL", "http://localhost")
    monkeypatch.setenv("FITSCOPE_TOKEN", TOKEN)
    monkeypatch.setattr(
        "httpx.Client",
        lambda base_url, headers, **_: TestClient(lab.app, base_url, headers=headers),
    )
    return Client()


def values_of(axis):
    """What its example stands for."""
    allowed = axis.values
    return [
        each if isinstance(allowed, Numbers) else allowed.meanings[each]
        for each in allowed.examples
    ]


def planned(lab, job_id, axis):
    return [run["overrides"][axis.override] for run in lab.get(f"/jobs/{job_id}")["runs"]]


@each_axis
def test_a_request_takes_a_list_or_text_and_names_the_field_it_refuses(lab, axis):
    for given in (values_of(axis), axis.example):
        assert planned(lab, lab.submit(**{axis.field: given})["id"], axis) == values_of(axis)
    refusal = lab.http.post(f"{API}/jobs", json={"workload": "tabular-mlp", axis.field: "-7"})
    assert refusal.status_code == 422
    assert [fault["field"] for fault in refusal.json()["errors"]] == [axis.field]


@each_axis
def test_openapi_describes_the_field_and_the_override(lab, axis):
    schemas = lab.http.get("/openapi.json").json()["components"]["schemas"]
    field = schemas["JobRequest"]["properties"][axis.field]
    assert field["description"].startswith(axis.meaning)
    assert field["items"] in schemas["Overrides"]["properties"][axis.override]["anyOf"]
    assert field["items"].get("enum", values_of(axis)) == values_of(axis)


@each_axis
def test_the_client_and_submit_take_it(lab, client, axis):
    job = client.submit("tabular-mlp", **{axis.field: values_of(axis)})
    assert planned(lab, job.id, axis) == values_of(axis)
    printed = CliRunner().invoke(app, ["submit", "tabular-mlp", axis.flag, axis.example]).stdout
    assert planned(lab, printed.strip(), axis) == values_of(axis)


def test_the_client_refuses_a_keyword_that_is_no_axis_before_it_uploads(client):
    with pytest.raises(TypeError, match=r"'batch_size'\. The axes are batch_sizes, "):
        client.submit("absent.py", batch_size=8)


@each_axis
def test_sweep_plans_a_run_for_each_value(client, monkeypatch, axis):
    runs = []

    def only_plan(job, _work):
        runs.extend(job.first_runs())
        raise SystemExit

    monkeypatch.setattr(local_job, "stop_on_signals", threading.Event)
    monkeypatch.setattr(local_job.LocalJob, "execute", only_plan)
    flags = [axis.flag, axis.example, "--repeats", "1", "--unconfined"]
    CliRunner().invoke(app, ["sweep", *flags, "tabular-mlp"], catch_exceptions=False)
    assert [getattr(run.overrides, axis.override) for run in runs] == values_of(axis)


@each_axis
def test_the_form_has_its_control_which_the_address_fills(lab, axis):
    typed = {"workload": "tabular-mlp", "devices": "cpu", axis.field: axis.example}
    page = lab.http.get("/jobs/new", params=typed).text
    if isinstance(axis.values, Numbers):
        assert f'<label for="{axis.field}">{axis.title}</label>' in page
        assert f'id="{axis.field}" name="{axis.field}" value="{axis.example}"' in page
    else:
        assert f"<legend>{axis.title}</legend>" in page
        ticked = re.findall(f'name="{axis.field}" value="([^"]+)" checked', page)
        assert ticked == axis.example.split(",")
    plan = lab.http.post("/jobs/new/plan", data=typed).json()["plan"]
    assert plan[1] == f"Varies {axis.noun}: {axis.example.replace(',', ', ')}."

    address = lab.http.post("/jobs/new", data=typed).headers["location"]
    assert planned(lab, address.removeprefix("/jobs/"), axis) == values_of(axis)
    copy = html.unescape(re.search('id="edit" href="([^"]+)"', lab.http.get(address).text)[1])
    assert parse_qs(urlsplit(copy).query)[axis.field] == axis.example.split(",")


@each_axis
def test_a_run_keeps_its_value_when_it_is_run_again(lab, axis):
    last = lab.submit(**{axis.field: axis.example})["runs"][-1]
    again = lab.post(f"/runs/{last['id']}/rerun")
    assert planned(lab, again["id"], axis) == values_of(axis)[-1:]


@each_axis
def test_a_latency_job_takes_it_only_if_its_row_says_so(lab, axis):
    request = {"workload": "tabular-mlp", "kind": "latency", axis.field: values_of(axis)[-1:]}
    assert lab.http.post(f"{API}/jobs", json=request).status_code == (201 if axis.latency else 422)


@each_axis
def test_results_are_labelled_with_it(tmp_path, axis):
    lab = Lab(tmp_path)
    lab.report()
    job_id = lab.submit(**{axis.field: axis.example})["id"]
    for value in values_of(axis):
        (attempt,) = lab.claim_offers()
        assert attempt.assignment["overrides"][axis.override] == value
        attempt.finish(9, 2, 2)
    labels = [f"CPU, {axis.label(value)}" for value in values_of(axis)]
    assert len(set(labels)) > 1
    assert [cell["label"] for cell in lab.get(f"/jobs/{job_id}/comparison")["cells"]] == labels
    table = lab.http.get(f"{API}/comparison/report.csv", params={"id": job_id})
    rows = csv.DictReader(table.raise_for_status().text.splitlines())
    assert [row[axis.override] for row in rows] == [*map(str, values_of(axis))]
    chart = lab.http.get(f"{API}/comparison/charts/epoch-time", params={"id": job_id})
    page = lab.http.get(f"/jobs/{job_id}")
    assert all(label in page.raise_for_status().text for label in labels)
    if axis is BATCH_SIZE:  # It is the chart's x axis.
        assert values_of(axis) in [trace.get("x") for trace in chart.json()["data"]]
    else:
        assert all(label in chart.raise_for_status().text for label in labels)
    lab.context.database.close()


@each_axis
def test_the_probe_can_apply_it(axis):
    assert axis.override in {kind.name for kind in requested._KINDS}


def test_one_more_row_is_all_that_a_new_axis_needs_outside_the_probe():
    command = [sys.executable, "-c", WITH_ANOTHER_ROW, __file__]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
