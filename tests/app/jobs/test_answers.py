import pytest

from fitscope.app.housekeeping import Housekeeping
from fitscope.app.jobs import answers_cache, job_queries
from fitscope.app.runs import findings_cache
from fitscope.jobs.answer import answer_job
from fitscope.schemas import Job
from fitscope.schemas.latency import LatencyRow
from tests.support.lab import API, epoch


def sweep(lab, seconds_by_size, repeats=3):
    lab.report()
    job = lab.submit(batch_sizes=[*seconds_by_size], repeats=repeats)
    while attempts := lab.claim_offers():
        seconds = seconds_by_size[attempts[0].assignment["overrides"]["batch_size"]]
        attempts[0].finish(9, seconds, seconds)
    return job


def listed(lab):
    """After the background's work, which is all that a list may rely on."""
    housekeeping = Housekeeping(lab.context)
    for _ in range(12):  # It works for a moment at a time, however slow the machine is.
        housekeeping.tick()
    answer = lab.get("/jobs")["items"][0]["answer"]
    return answer and answer["text"]


def test_a_sweeps_answer_is_stored_and_follows_its_runs_and_the_rules(lab, monkeypatch):
    job = sweep(lab, {32: 3.1, 256: 1})
    expected = "Batch 256 is 3.1× faster than batch 32"
    assert lab.get(f"/jobs/{job['id']}")["answer"]["text"] == expected
    assert "3.1× faster" in lab.get(f"/jobs/{job['id']}/comparison")["summary"]
    assert listed(lab) == expected

    with monkeypatch.context() as patch:
        patch.delattr(job_queries, "compare")
        for path in ("/", "/jobs", "/runs"):
            assert expected in lab.http.get(path).text

    for module in (job_queries, answers_cache, findings_cache):
        monkeypatch.setattr(module, "rules_edition", lambda: "newer")
    assert lab.get("/jobs")["items"][0]["answer"] is None
    assert listed(lab) == expected

    for run in job["runs"]:
        if run["batch_size"] == 32:
            lab.http.delete(f"{API}/runs/{run['id']}").raise_for_status()
    assert expected not in lab.http.get("/jobs").text
    assert listed(lab) == "Not enough evidence"


@pytest.mark.parametrize(
    ("repeats", "expected"), [(3, "No clear difference"), (1, "Too few repeats to tell")]
)
def test_no_speed_up_is_claimed_within_the_noise(site, repeats, expected):
    job = sweep(site, {32: 1.01, 256: 1}, repeats)
    assert site.get(f"/jobs/{job['id']}")["answer"]["text"] == expected


def test_a_local_jobs_answer_follows_a_run_that_arrives_late(lab):
    def deliver(batch_size, seconds):
        run_id = f"{batch_size:012x}"
        plan = {"job_id": "a" * 12, "job_name": "a.py", "device": "cpu", "device_kind": "cpu"}
        plan["overrides"] = {"batch_size": batch_size}
        begin = {"type": "begin", "run_id": run_id, "attempt": 1, "source": "sweep", "plan": plan}
        events = [begin, epoch(1, 9), epoch(2, seconds), {"type": "end", "status": "succeeded"}]
        numbered = list(enumerate(({"time": 1e9, **each} for each in events), 1))
        lab.post(f"/runs/{run_id}/attempts/1/events", {"after": 0, "events": numbered})

    deliver(8, 5)
    assert listed(lab) == "Not enough evidence"
    deliver(64, 1)
    assert listed(lab) == "Batch 64 is 5.0× faster than batch 8"


def answer_of(kind, result=None, status="succeeded", **run):
    run = {"id": "r", "name": "a", "status": status, "created_at": 0, **run}
    fields = {"id": "j", "name": "a", "workload": "a", "request": {}, "created_at": 0}
    return answer_job(Job(**fields, kind=kind, status=status, result=result, runs=[run]), None)


PROBLEM = {"state": "problem", "finding": "input-bound", "title": "It waits for data"}


@pytest.mark.parametrize(
    ("run", "text", "tone"),
    [
        ({"badge": PROBLEM}, "It waits for data", "problem"),
        ({"badge": {"state": "healthy"}}, "Healthy", "good"),
        ({"badge": {"state": "healthy"}, "diverged": True}, "The loss became NaN", "problem"),
        ({"badge": {"state": "healthy"}, "status": "failed", "error": "Boom\n"}, "Boom", "failure"),
    ],
)
def test_a_single_run_answers_with_its_verdict(run, text, tone):
    answer = answer_of("train", **run)
    assert answer.text.startswith(text)
    assert answer.tone == tone


def test_a_lead_that_is_not_proven_is_no_speed_up():
    lead = {"keeps_mathematics": True, "changes": {}, "description": "XLA", "lead_speedup": 3}
    assert answer_of("tune", {"finished": True, "finalists": [lead]}).text == "No proven speed-up"


def test_a_faster_change_that_learns_worse_is_a_problem():
    sides = {"base": {"ref": "main"}, "candidate": {"ref": None}, "budget_seconds": 1}
    quality = {"outcome": "worse", "pairs": 3, "metrics": [], "sentence": ""}
    result = {"kind": "prove", "finished": True, "outcome": "faster", "speedup": 4, **sides}
    answer = answer_of("prove", result | {"quality": quality})
    assert (answer.text, answer.tone, answer.caveat) == (
        "4.0× faster",
        "problem",
        "It learns worse.",
    )


@pytest.mark.parametrize(
    ("deadline", "met", "text"),
    [
        (None, [None], "One call takes 2.00 ms (median)"),
        (0.02, [True, True], "Meets the deadline of 20.0 ms"),
        (0.02, [True, None], "Meets the deadline of 20.0 ms in 1 of 2 cases"),
        (0.02, [False, None], "Not shown to meet the deadline of 20.0 ms"),
        (0.02, [False], "Misses the deadline of 20.0 ms"),
    ],
)
def test_a_deadline_is_met_only_where_that_was_shown(deadline, met, text):
    fastest = LatencyRow.model_construct(p50_seconds=0.002)
    answers = [
        {"title": "One call", "fastest": fastest, "meets_deadline": each, "sentences": []}
        for each in met
    ]
    result = {"kind": "latency", "finished": True, "deadline_seconds": deadline, "answers": answers}
    assert answer_of("latency", result).text == text
