import html
import re

import pytest

from tests.support.lab import API


def refusal(response, status=422):
    assert (response.status_code, response.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert response.json()["status"] == status
    return response.json()["detail"]


@pytest.mark.parametrize(
    "typed",
    [
        "32, 64",
        "32 64",
        "32;64",
        "32,64",
        " 32,\t64, ",
        "[32, 64]",
        "３２，６４",  # noqa: RUF001
        "\u200b32\xa064 32",
    ],
)
def test_batch_sizes_as_people_type_them(site, typed):
    assert [run["batch_size"] for run in site.submit(batch_sizes=typed)["runs"]] == [32, 64]


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"batch_sizes": [0]}, "batch_sizes", "not 0"),
        ({"batch_sizes": "32, -4"}, "batch_sizes", "not -4"),
        ({"batch_sizes": "32, large"}, "batch_sizes", "“large”"),
        ({"batch_sizes": [1.5]}, "batch_sizes", "whole number"),
        ({"batch_sizes": [True]}, "batch_sizes", "whole number"),
        ({"batch_sizes": "512, 1,024"}, "batch_sizes", "one number or two"),
        ({"batch_sizes": "9" * 5000}, "batch_sizes", "whole number"),
        ({"batch_sizes": list(range(1, 50_000))}, "batch_sizes", "up to 500"),
        ({"batch_sizes": [1, 2, 3], "repeats": 167}, "repeats", "501 runs"),
        ({"repeats": 10**30}, "repeats", "from 1 to 500"),
        ({"epochs": 0}, "epochs", "not 0"),
        ({"workload": "resnet"}, "workload", "fashion-cnn"),
        ({"workload": None}, "workload", "string"),
        ({"devices": ["tpu"]}, "devices", "“tpu”"),
        ({"devices": ["gpu"]}, "devices", "No worker has a GPU"),
        ({"batch_size": 3}, "batch_size", "no such field"),
        ({"time_limit_seconds": -1}, "time_limit_seconds", "greater than 0"),
        ({"parameters": {"depth": 3}}, "parameters.depth", "FULL_SIZE"),
        ({"parameters": {"full_size": "maybe"}}, "parameters.full_size", "true or false"),
        ({"parameters": {"EPOCHS": 1.5}}, "parameters.EPOCHS", "whole number"),
    ],
)
def test_a_bad_job_is_refused_by_field_and_queues_nothing(site, fields, field, words):
    before = site.get("/jobs", limit=1)
    response = site.http.post(f"{API}/jobs", json={"workload": "tabular-mlp", **fields})
    detail = refusal(response)
    assert detail.startswith(f"{field}: ")
    assert words in detail
    assert len(response.content) < 1000
    assert site.get("/jobs", limit=1) == before


def test_five_hundred_runs_are_allowed(site):
    assert len(site.submit(batch_sizes=[1, 2], repeats=250)["runs"]) == 500


@pytest.mark.parametrize(
    ("content", "media_type", "words"),
    [
        ("{'workload': 1}", "application/json", "not valid JSON"),
        ('{"workload": "tabular-mlp"}', "application/x-www-form-urlencoded", "Content-Type"),
        ('{"workload": "\\ud800"}', "application/json", "no workload"),
        ('{"workload": "x", "epochs": NaN}', "application/json", "whole number"),
    ],
)
def test_a_bad_body_says_why(site, content, media_type, words):
    response = site.http.post(f"{API}/jobs", content=content, headers={"Content-Type": media_type})
    assert words in refusal(response)


@pytest.mark.parametrize(
    ("name", "content", "status", "words"),
    [
        ("notes.txt", b"x", 422, ".py"),
        ("a.py", b"\xef\xbb\xbf \n", 422, "empty"),
        ("a.py", "print(1)".encode("utf-16"), 422, "UTF-16"),
        ("a.py", b"\x7fELF\0", 422, "not a text file"),
        ("a.py", b"#" * (2**20 + 1), 413, "1 MiB"),
        ("a.py", b"#" * 2**22, 413, "1 MiB"),
    ],
    ids=["kind", "empty", "utf-16", "binary", "just-over", "far-over"],
)
def test_a_bad_upload_is_refused(site, name, content, status, words):
    detail = refusal(site.upload(content, name), status)
    assert detail.startswith("file: ")
    assert words in detail


def test_a_body_of_unstated_length_is_cut_off(site):
    response = site.http.post(f"{API}/jobs", content=(b" " * 2**16 for _ in range(64)))
    assert "1 MiB" in refusal(response, 413)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/jobs/none", 404),
        ("/runs/none/samples", 404),
        ("/devices/none/samples", 404),
        ("/nothing", 404),
        ("/runs?cursor=abc", 422),
        ("/runs?limit=0", 422),
        ("/jobs?status=done", 422),
    ],
)
def test_other_errors_are_problem_details(site, path, status):
    assert refusal(site.http.get(API + path), status)


def field_value(page, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', page)[1])


def test_the_form_keeps_what_was_typed_and_uploaded(site):
    typed = {"batch_sizes": '32, "big"', "epochs": "0", "name": "<b>", "time_limit_minutes": "x"}
    data = {"workload": "upload", "devices": "cpu", **typed}
    response = site.http.post("/jobs/new", data=data, files={"file": ("mine.py", b"print(1)")})
    assert response.status_code == 422
    assert {name: field_value(response.text, name) for name in typed} == typed
    for message in ("Batch sizes:", "Epochs:", "Time limit minutes:"):
        assert message in response.text
    assert re.search(r'value="script-\w+" checked', response.text)


def test_the_form_keeps_its_fields_when_the_upload_is_too_large(site):
    data = {"workload": "upload", "devices": "cpu", "batch_sizes": "8 16"}
    response = site.http.post("/jobs/new", data=data, files={"file": ("a.py", b"#" * 2**22)})
    assert "1 MiB, and this upload is larger" in response.text
    assert field_value(response.text, "batch_sizes") == "8 16"


@pytest.mark.parametrize("text", ["on", "1", "True", "false", "False", "0", "no", "off", ""])
def test_a_link_can_say_yes_or_no_to_a_box_of_the_form(site, text):
    page = site.http.get("/jobs/new", params={"quick": text, "trial": text}).text
    ticked = re.findall(r'name="(quick|trial)" checked', page)
    assert ticked == (["quick", "trial"] if text in ("on", "1", "True") else [])


def test_the_form_sends_only_the_chosen_workloads_changed_switches(site):
    data = {
        "workload": "masked-rnn",
        "devices": "cpu",
        "time_limit_minutes": "1.5",
        "masked-rnn:parameters.ACTIVATION": "tanh",
        "masked-rnn:parameters.FULL_SIZE": "False",
        "cifar-cnn:parameters.AUGMENT": "False",
    }
    location = site.http.post("/jobs/new", data=data).headers["location"]
    (run,) = site.get(location)["runs"]
    assert (run["overrides"]["constants"], run["time_limit_seconds"]) == (
        {"ACTIVATION": "tanh"},
        90,
    )
    copy = html.unescape(re.search('id="edit" href="([^"]+)"', site.http.get(location).text)[1])
    page = site.http.get(copy).text
    assert field_value(page, "time_limit_minutes") == "1.5"
    assert "<option selected>tanh" in page
