"""Uploads and their jobs through the API and the form, with the test playing the worker."""

import asyncio
import html
import re

import httpx
import numpy as np
import pytest

from tests.support.lab import API, TOKEN
from tests.workloads.uploads.samples import model_of, notebook_of, npz_of, zip_of

PROJECT = zip_of({"p/a.py": "A = 1", "p/b.py": "B = 2", "p/c.ipynb": notebook_of("!ls\nC = 3")})
DATA = npz_of(x=np.ones(2), y=np.ones(2))
FILES = {"project": ("p.zip", PROJECT), "model": ("m.keras", model_of()), "data": ("d.npz", DATA)}


def upload(lab, kind):
    name, content = FILES[kind]
    return lab.upload(content, name).raise_for_status().json()["id"]


def test_large_kinds_are_files_that_last_until_deleted(lab):
    model, data = upload(lab, "model"), upload(lab, "data")
    assert upload(lab, "data") == data
    assert (lab.settings.home / "uploads" / data).read_bytes() == DATA
    assert lab.http.get(f"{API}/workloads/{data}/script").content == DATA
    assert lab.get("/workloads")["items"][-1]["id"] == model
    assert [each["id"] for each in lab.get("/workloads", kind="data")["items"]] == [data]
    attempt = lab.start_run(workload=model, data=data)
    assert (attempt.assignment["kind"], attempt.assignment["data"]) == ("model", data)
    assert lab.post(f"/runs/{attempt.run_id}/rerun")["runs"][0]["data"] == data
    for status in (409, 204):
        for each in (model, data):
            assert lab.http.delete(f"{API}/scripts/{each}").status_code == status
        for job in lab.get("/jobs")["items"]:
            lab.http.delete(f"{API}/jobs/{job['id']}")
    assert [path for path in (lab.settings.home / "uploads").rglob("*") if path.is_file()] == []


def test_a_project_runs_again_with_its_entry_and_arguments(lab):
    project = upload(lab, "project")
    request = {"entry": ".\\p\\c.ipynb", "batch_sizes": [8, 16], "parameters": {"c": "4"}}
    attempt = lab.start_run(workload=project, args="-b={batch_size} 'a b' $(x) {y}", **request)
    given = attempt.assignment
    assert (given["entry"], given["overrides"]["constants"]) == ("c.ipynb", {"C": 4})
    assert given["args"] == ["-b=8", "a b", "$(x)", "{y}"]
    for path in (f"/runs/{attempt.run_id}", f"/jobs/{attempt.run['job_id']}"):
        job = lab.post(f"{path}/rerun")
        assert (job["runs"][0]["args"], job["runs"][0]["entry"]) == (given["args"], "c.ipynb")
        assert job["request"]["args"][0] == "-b={batch_size}"
    assert "!ls" in lab.get(f"/workloads/{project}", entry="c.ipynb")["notes"][0]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"workload": "project"}, "entry: Choose the script to run: “a.py”, “b.py”, “c.ipynb”"),
        ({"workload": "project", "entry": "../a.py"}, "entry: The project has no script"),
        ({"workload": "project", "entry": "b.py", "parameters": {"A": 2}}, "It has: B"),
        ({"workload": "data"}, "not a workload"),
        ({"workload": "model", "data": "model"}, "data: There is no uploaded .npz"),
        ({"workload": "model", "args": "-v"}, "args: A model takes no"),
        ({"workload": "/data/train.ipynb"}, "must name a .py"),
        ({"workload": "~/train.py"}, "absolute path"),
        ({"workload": "/a.py", "parameters": {"A": [1]}}, "parameters.A"),
        ({"data": "data"}, "data: An .npz is for a model"),
        ({"entry": "a.py"}, "entry: Only a project"),
        ({"args": "--batch {batch_size}"}, "needs at least one batch size"),
        ({"args": "it's"}, "not closed"),
        ({"args": ["a"] * 10**5}, "10,000 characters"),
        ({"args": [["a"]]}, "args: "),
    ],
)
def test_parts_that_do_not_belong_together(site, fields, words):
    ids = {k: upload(site, v) for k, v in fields.items() if isinstance(v, str) and v in FILES}
    response = site.http.post(f"{API}/jobs", json={"workload": "tabular-mlp", **fields, **ids})
    assert response.status_code == 422
    assert words in response.json()["detail"]


@pytest.mark.parametrize(
    ("name", "headers", "status", "most_pieces"),
    [
        ("a.py", {}, 413, 20),
        ("a.tar", {}, 422, 1),
        ("a.zip", {"Content-Length": str(2**31)}, 413, 0),
        ("a.zip", {}, 400, 100),  # It ends without its closing boundary.
    ],
)
def test_a_refused_upload_is_not_read_to_its_end(site, name, headers, status, most_pieces):
    pieces = iter(range(100))

    async def body():
        yield b"--b\r\nContent-Disposition: form-data; name=file; filename="
        yield f"{name}\r\n\r\n".encode()
        for _ in pieces:
            yield b"#" * 2**16

    async def post():
        usual = {
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "multipart/form-data; boundary=b",
        }
        async with httpx.AsyncClient(transport=httpx.ASGITransport(site.app)) as client:
            address = f"http://localhost{API}/scripts"
            return await client.post(address, content=body(), headers=usual | headers)

    assert asyncio.run(post()).status_code == status
    assert next(pieces, 100) <= most_pieces
    assert list((site.settings.home / "uploads").glob("arriving/*")) == []


def copy_of(site, response):
    page = site.http.get(response.headers["location"]).text
    address = html.unescape(re.search('id="edit" href="([^"]+)"', page)[1])
    return html.unescape(site.http.get(address).text)


def test_the_form_keeps_a_model_and_its_data_after_an_error(site):
    files = {"file": FILES["model"], "data_file": FILES["data"]}
    typed = {"workload": "upload", "devices": "cpu", "epochs": "0"}
    page = site.http.post("/jobs/new", data=typed, files=files).text
    model, data = upload(site, "model"), upload(site, "data")
    started = site.http.post("/jobs/new", data={"workload": model, "data": data, "devices": "cpu"})
    for each in (page, copy_of(site, started)):
        assert f'value="{model}" checked' in each
        assert f'value="{data}" selected' in each


def test_the_form_drops_the_switches_of_another_entry(site):
    project = upload(site, "project")
    own = {"entry": "b.py", "shown_entry": "a.py", "parameters.A": "5"}
    typed = {"workload": project, "devices": "cpu"} | {f"{project}:{k}": v for k, v in own.items()}
    copy = copy_of(site, site.http.post("/jobs/new", data=typed))
    assert 'value="b.py" selected' in copy
    assert 'parameters.B" value="2"' in copy


def test_the_form_copies_a_path_with_its_arguments_and_constants(site):
    args = "--name 'a b' --batch {batch_size}"
    typed = {"workload": "path", "path": "/data/a.py", "args": args, "path:parameters.A": "5"}
    typed |= {"devices": "cpu", "batch_sizes": "8"}
    copy = copy_of(site, site.http.post("/jobs/new", data=typed))
    for name in ("path", "args", "path:parameters.A"):
        assert f'name="{name}" value="{typed[name]}"' in copy
    assert 'value="path" checked' in copy
    assert "whole path" in site.http.post("/jobs/new", data=typed | {"path": "a.py"}).text
