"""The form says what the server makes of it, and a corrected file keeps what was edited."""

import html
import re

import pytest

from tests.support.lab import Lab

SCRIPT = b'LABEL = "a"\nUNITS = 8\nRATE = 0.5\n'


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.report()
    yield lab
    lab.context.database.close()


def plan_of(lab, **typed):
    return lab.http.post("/jobs/new/plan", data={"devices": "cpu", **typed}).json()


def start(lab, typed, content=None):
    files = {"file": ("train.py", content)} if content else None
    return lab.http.post("/jobs/new", data={"devices": "cpu", **typed}, files=files)


def queued(lab, response):
    assert response.status_code == 303, response.text
    return lab.get(response.headers["location"])


def as_a_browser_sends(page):
    """Its text and hidden fields, once a file has been chosen."""
    fields = re.findall(
        r'<input (?:id="[^"]*" |type="hidden" )name="([^"]+)" value="([^"]*)"', page
    )
    return {name: html.unescape(value) for name, value in fields} | {"workload": "upload"}


def copy_of_a_job(lab):
    script = lab.upload(SCRIPT).json()["id"]
    job = lab.submit(workload=script, parameters={"UNITS": 32})
    page = lab.http.get(f"/jobs/{job['id']}").text
    address = html.unescape(re.search('id="edit" href="([^"]+)"', page)[1])
    return as_a_browser_sends(lab.http.get(address).text) | {f"{script}:parameters.LABEL": "b"}


@pytest.mark.parametrize(
    ("typed", "count"),
    [
        ({"batch_sizes": "16, 32", "vary": "LABEL = a b, c d; --lr = 0.1, 0.01"}, 8),
        ({"precisions": "fp16, mixed_float16", "xla": "on, true, off", "repeats": "3"}, 6),
        ({"batch_sizes": "[16, 16]", "vary": "rate = 1, 1.0, .5"}, 2),
    ],
)
def test_the_count_is_that_of_the_runs_queued(lab, typed, count):
    typed = {"workload": lab.upload(SCRIPT).json()["id"], **typed}
    assert plan_of(lab, **typed)["plan"][0].startswith(f"{count} runs")
    assert lab.get("/jobs")["items"] == []
    assert len(queued(lab, start(lab, typed))["runs"]) == count


def test_it_says_what_varies_and_what_is_wrong(lab):
    typed = {"batch_sizes": "16 32", "threads": "2", "vary": "LABEL = a b, c d; --lr = 0.1"}
    assert plan_of(lab, workload="upload", **typed)["plan"][1:] == [
        "Varies batch size: 16, 32.",
        "Varies LABEL: “a b”, “c d”.",
        "Sets CPU threads to 2, --lr to “0.1”.",
    ]
    assert plan_of(lab, workload="tabular-mlp")["plan"] == ["1 run, of the whole script."]
    assert "then doubled" in plan_of(lab, workload="tabular-mlp", batch_sizes="auto")["plan"][1]
    for wrong, said in [(typed, "Vary: “LABEL”: The script has no"), ({"epochs": "x"}, "Epochs: ")]:
        answer = plan_of(lab, workload="tabular-mlp", **wrong)
        assert (answer["plan"], answer["faults"][0][: len(said)]) == ([], said)


def test_a_corrected_file_keeps_the_edits_and_its_own_other_values(lab):
    typed = copy_of_a_job(lab)
    assert plan_of(lab, **typed)["plan"][1] == "Sets LABEL to “b”, UNITS to “32”."
    job = queued(lab, start(lab, typed, SCRIPT.replace(b"0.5", b"0.25")))
    assert job["workload"] != typed["copy_of"]
    assert job["runs"][0]["overrides"]["constants"] == {"LABEL": "b", "UNITS": 32}


@pytest.mark.parametrize("content", [b"def (", b"\0"])
def test_the_edits_outlast_a_file_that_is_still_wrong(lab, content):
    refused = start(lab, copy_of_a_job(lab), content)
    assert refused.status_code == 422
    job = queued(lab, start(lab, as_a_browser_sends(refused.text), SCRIPT + b"# mended\n"))
    assert job["runs"][0]["overrides"]["constants"] == {"LABEL": "b", "UNITS": 32}


def test_an_edit_that_the_new_file_cannot_take_is_not_dropped_in_silence(lab):
    response = start(lab, copy_of_a_job(lab), SCRIPT.replace(b"UNITS", b"WIDTH"))
    assert response.status_code == 422
    assert "<b>UNITS:</b> The new file has no such constant" in response.text
    ticked = re.search(r'name="workload" value="([^"]+)" checked', response.text)[1]
    job = queued(lab, start(lab, as_a_browser_sends(response.text) | {"workload": ticked}))
    assert job["runs"][0]["overrides"]["constants"] == {"LABEL": "b"}


def ticks(page, field):
    found = re.findall(rf'type="checkbox" name="{field}" value="([^"]*)" (checked)?', page)
    return [f"[{word}]" if is_ticked else word for word, is_ticked in found]


def test_an_address_ticks_its_choices_in_their_order_and_a_wrong_one_can_be_unticked(lab):
    page = lab.http.get("/jobs/new?precisions=BF16,fp32&xla=true&xla=maybe").text
    assert ticks(page, "precisions") == ["[mixed_bfloat16]", "mixed_float16", "[float32]"]
    assert ticks(page, "xla") == ["off", "[on]", "[maybe]"]
    assert ticks(page, "backends") == ["tensorflow", "jax", "torch"]
    refused = start(lab, {"workload": "tabular-mlp", "xla": ["on", "maybe"]})
    assert (refused.status_code, ticks(refused.text, "xla")) == (422, ["off", "[on]", "[maybe]"])
    job = queued(lab, start(lab, {"workload": "tabular-mlp", "xla": ["off", "on"]}))
    assert [run["overrides"]["xla"] for run in job["runs"]] == [False, True]


def test_ones_own_scripts_come_before_the_built_in_ones(lab):
    script = lab.upload(SCRIPT).json()["id"]
    offered = re.findall(r'name="workload" value="([^"]+)"', lab.http.get("/jobs/new").text)
    assert offered[:4] == ["upload", "path", script, "fashion-cnn"]


@pytest.mark.parametrize("content", [None, SCRIPT + b"# mended"])
def test_a_copy_keeps_its_labels_and_places_but_another_file_has_no_commit(lab, content):
    script = lab.upload(SCRIPT).json()["id"]
    places = {"environment": "/envs/keras", "data_folder": "/datasets/cats"}
    job = lab.submit(workload=script, tags=["old"], origin={"commit": "3f2a9c1"}, **places)
    lab.http.patch(f"/api/v1/jobs/{job['id']}", json={"tags": ["a b", "c"], "note": "Why\n<not>"})
    address = re.search('id="edit" href="([^"]+)"', lab.http.get(f"/jobs/{job['id']}").text)[1]
    page = lab.http.get(html.unescape(address)).text
    note = html.unescape(re.search('name="note"[^>]*>([^<]*)', page)[1])
    typed = as_a_browser_sends(page) | {"workload": script, "note": note}
    copy = queued(lab, start(lab, typed, content))
    assert (copy["tags"], copy["note"]) == (["a b", "c"], "Why\n<not>")
    assert {key: copy["request"][key] for key in places} == {k: job["request"][k] for k in places}
    assert copy["runs"][0]["origin"]["commit"] == (None if content else "3f2a9c1")
