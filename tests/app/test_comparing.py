"""Comparing anything, a script's history, and taking a comparison away."""

import csv
import io

import pytest

from tests.support.lab import API, epoch

FORMULA = "=1+1</script><img src=x>"


def timed_job(lab, seconds, **request):
    lab.report()
    job = lab.submit(repeats=3, **request)
    for _ in job["runs"]:
        (attempt,) = lab.claim_offers()
        attempt.send(*(epoch(n, seconds, metrics={"val_loss": 1 / n}) for n in (1, 2, 3)))
        attempt.finish()
    return lab.get(f"/jobs/{job['id']}")


def test_jobs_and_runs_mix_and_the_first_is_the_baseline(lab):
    old, new = timed_job(lab, 1, name="old"), timed_job(lab, 2, name="new")
    first, second = lab.get("/comparison", id=[new["id"], old["runs"][0]["id"]])["cells"]
    assert (first["label"], first["repeats"], first["is_baseline"]) == ("new, CPU", 3, True)
    ratio = second["against_baseline"]
    assert (ratio["speedup"], ratio["outcome"], ratio["interleaved"]) == (2, "faster", False)


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("", 422, "Name the jobs"),
        ("id=nothing", 404, "no job or run"),
        ("id=a&target=x", 422, "target"),
    ],
)
def test_a_bad_selection_is_explained(lab, query, status, words):
    response = lab.http.get(f"{API}/comparison?{query}")
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_runs_with_no_epoch_say_so(lab):
    ids = [lab.submit()["id"] for _ in range(2)]
    assert "has a finished epoch" in lab.http.get("/compare", params={"id": ids}).text


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        ([1], "not yet been timed twice"),
        ([1, 1.02], "Nothing shows"),
        ([1, 1.5], "It has become slower"),
        ([1, 1.06, 1.12, 1.18, 1.24], "Against the first, 1.24× slower"),
    ],
)
def test_the_history_shows_a_slowing_even_if_it_crept(lab, seconds, words):
    timed_job(lab, 9, batch_sizes=[2])  # Other settings are never mixed in.
    for each in seconds:
        timed_job(lab, each)
    assert words in lab.get("/history", script="tabular-mlp")["summary"]
    assert words in lab.http.get("/history?script=tabular-mlp").text


def test_exports_keep_users_text_as_text(lab):
    ids = [timed_job(lab, 1, name=FORMULA)["id"], timed_job(lab, 2)["id"]]

    def export(form):
        return lab.http.get(f"{API}/comparison/report.{form}", params={"id": ids})

    rows = list(csv.DictReader(io.StringIO(export("csv").text)))
    assert rows[0]["label"] == f"'{FORMULA}, CPU"
    assert (rows[1]["speedup"], rows[1]["outcome"]) == ("0.5", "slower")
    assert FORMULA not in export("html").text + lab.http.get("/compare", params={"id": ids}).text
    assert [len(run["epochs"]) for run in export("json").json()["runs"]] == [3] * 6
