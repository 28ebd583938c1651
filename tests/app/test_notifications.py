"""What a server tells a destination on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fitscope.app.notifications.courier import RETRY_SECONDS, Courier
from fitscope.notifications.destinations import find_destinations
from fitscope.schemas import new_id
from tests.support.lab import API, Attempt, Lab, epoch
from tests.support.receiver import Receiver

SECRET = "s3cr3t-path"
NAN = {"metrics": {"loss": None}, "non_finite": {"loss": "NaN"}}
HANG = {"number": 1, "seconds": 50, "is_waiting": True, "place": {"file": "data.py", "line": 7}}
on_one_database = pytest.mark.parametrize("lab", ["sqlite"], indirect=True)


@pytest.fixture
def receiver(lab):
    with Receiver(SECRET) as opened:
        lab.settings.notify, lab.settings.url = opened.url, "https://lab.example"
        yield opened


@pytest.fixture
def deliver(lab, monkeypatch):
    """Moves the clock on, and sends what is due with new couriers, as after a restart."""
    real, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])

    def after(seconds=0):
        ahead[0] += seconds
        for each in find_destinations(lab.settings.notify):
            Courier(lab.context, each).tick()

    return after


def begin_local(lab, source="command", at=None, **begin):
    attempt = Attempt(lab, {"run_id": new_id(), "attempt": 1}, None)
    begin |= {"run_id": attempt.run_id, "attempt": 1, "source": source, "name": "mine.py"}
    attempt.send({"type": "begin", "time": at or time.time(), **begin})
    return attempt


def hang(**fields):
    return {"type": "evidence", "hangs": [HANG | {"since": time.time() - 50} | fields]}


def told(about, receiver):
    ids = [each.id for each in find_destinations(receiver.url)]
    return {"type": "told", "about": about, "destinations": ids}


def test_a_job_that_ends_is_told_once_with_its_verdict_and_link(lab, receiver, deliver):
    attempt = lab.start_run(name="baseline")
    attempt.finish(3, 1, 1)
    lab.post(f"{attempt.path}/events", attempt.last_batch)
    deliver()
    deliver(1000)

    (message,) = receiver.messages
    assert message["title"].startswith("baseline succeeded after")
    assert message["type"] == "success"
    assert attempt.run["diagnosis"]["summary"] in message["message"]
    assert message["message"].endswith(f"https://lab.example/jobs/{attempt.run['job_id']}")


@on_one_database
def test_a_sweep_is_one_message_with_its_answer(lab, receiver, deliver):
    lab.report()
    job = lab.submit(batch_sizes=[16, 64, 256], repeats=1)
    while attempts := lab.claim_offers():
        seconds = 64 / attempts[0].run["batch_size"]
        later = [3 * seconds] * 3  # A trial's slowdown is not told.
        attempts[0].finish(5, *[seconds] * 5, *later)
        deliver()

    (message,) = receiver.messages
    assert message["title"].startswith("The sweep of tabular-mlp succeeded")
    assert lab.get(f"/jobs/{job['id']}/comparison")["summary"] in message["message"]


@on_one_database
def test_a_commands_sweep_that_is_delivered_run_by_run_is_one_message(lab, receiver, deliver):
    plan = {"job_id": "a" * 12, "job_name": "mine.py", "device": "cpu", "device_kind": "cpu"}
    for size in (16, 64, 256):
        trial = begin_local(lab, "sweep", plan=plan | {"overrides": {"batch_size": size}})
        deliver(60)
        trial.finish(2, 1, 1)
        deliver()
    deliver(60)

    (message,) = receiver.messages
    assert "with 3 runs" in message["message"]


def test_troubles_are_told_while_the_run_goes_on_and_not_again_by_a_retry(lab, receiver, deliver):
    attempt = lab.start_run(name="long")
    attempt.send(epoch(1, 9), epoch(2, 1), epoch(3, 1), epoch(4, 1, **NAN))
    deliver()
    assert receiver.titles == ["The loss of long is NaN"]
    attempt.send(*(epoch(number, 3, **NAN) for number in (5, 6, 7)))
    attempt.send(hang())
    deliver()
    assert receiver.titles[1:] == ["long has slowed down", "long hangs at data.py, line 7"]
    assert attempt.run["badge"]["finding"] == "hang"

    attempt.finish(status="failed", kind="interrupted", message="Its worker stopped.")
    (again,) = lab.claim_offers()
    again.send(epoch(1, 9, **NAN), hang())
    deliver()
    assert len(receiver.messages) == 3


@on_one_database
def test_a_hang_that_is_over_before_it_is_sent_is_not_told(lab, receiver, deliver):
    attempt = lab.start_run()
    attempt.send(hang())
    attempt.send(hang(is_over=True))
    deliver()
    assert receiver.messages == []


@on_one_database
@pytest.mark.parametrize(("seconds_later", "severity"), [(1, "problem"), (60, "note")])
def test_a_hang_that_ends_with_its_run_is_no_mere_stall(lab, seconds_later, severity):
    attempt = begin_local(lab)
    over = hang(is_over=True)
    ended_at = over["hangs"][0]["since"] + HANG["seconds"] + seconds_later
    attempt.send(over, {"type": "end", "time": ended_at, "status": "failed"})
    findings = lab.get(f"/runs/{attempt.run_id}")["findings"]
    assert [(each["id"], each["severity"]) for each in findings] == [("hang", severity)]


@on_one_database
def test_a_sweep_whose_trials_hang_tells_of_one(lab, receiver, deliver):
    lab.report()
    lab.submit(batch_sizes=[16, 64], repeats=1)
    while attempts := lab.claim_offers():
        attempts[0].send(hang())
        deliver()
        attempts[0].finish(status="failed", kind="time_limit", message="It ran out of time.")
    deliver()

    assert [each["type"] for each in receiver.messages] == ["warning", "failure"]
    assert "2 runs failed. The first: It ran out of time." in receiver.messages[1]["message"]


def test_two_servers_send_each_message_once(tmp_path, postgres):
    with Receiver() as receiver:
        url = postgres.new_database()
        labs = [Lab(tmp_path / name, url, notify=receiver.url) for name in "ab"]
        runs = [begin_local(labs[number % 2]) for number in range(8)]
        for run in runs:
            run.finish(1)
        (destination,) = find_destinations(receiver.url)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda lab: Courier(lab.context, destination).tick(), labs * 2))
        for lab in labs:
            lab.context.database.close()

    links = [each["message"].rpartition("/")[2] for each in receiver.messages]
    assert sorted(links) == sorted(run.run_id for run in runs)


def test_a_failing_destination_is_tried_again_and_the_others_are_not(lab, receiver, deliver):
    with Receiver() as other:
        lab.settings.notify += f", {other.url}"
        receiver.status = 503
        begin_local(lab).finish(1)
        deliver()
        assert (receiver.requests, len(other.messages)) == (1, 1)
        receiver.status = 200
        deliver(RETRY_SECONDS[0] + 1)
        deliver(1000)
        assert (len(receiver.messages), other.requests) == (1, 1)


@on_one_database
def test_a_dead_destination_is_given_up_and_its_url_is_never_shown(lab, receiver, deliver, caplog):
    receiver.status = 500
    begin_local(lab).finish(1)
    for _ in range(10):
        deliver(1000)

    assert receiver.requests == len(RETRY_SECONDS) + 1
    page = lab.http.get("/admin").text
    assert "error=500" in page
    assert "A notification to JSON at 127.0.0.1" in caplog.text
    assert SECRET not in page + caplog.text


@on_one_database
def test_a_destination_that_hangs_holds_up_neither_ingest_nor_another(lab, receiver):
    receiver.answering.clear()
    with Receiver() as other:
        lab.settings.notify = f"{receiver.url}?rto=600 {other.url}"
        couriers = [Courier(lab.context, each) for each in find_destinations(lab.settings.notify)]
        for each in couriers:
            each.start()
        for _ in range(2):
            run = begin_local(lab)
            run.finish(1)
            other.wait_for(run.run_id)
            receiver.wait_for("mine.py")
        for each in couriers:
            each.stop()
    assert receiver.requests == 1


@on_one_database
def test_what_a_command_tells_is_left_to_it_unless_it_is_killed(lab, receiver, deliver):
    with Receiver() as other:
        lab.settings.notify += f" {other.url}"
        ended, killed = begin_local(lab), begin_local(lab)
        ended.send(told("troubles", receiver), epoch(1, 1, **NAN), told("end", receiver))
        ended.finish()
        killed.send(told("troubles", receiver))
        killed.finish(status="failed", kind="interrupted", message="Its process was killed.")
        deliver(10)

    assert [each["type"] for each in other.messages] == ["warning", "success", "failure"]
    assert receiver.messages == other.messages[2:]


@on_one_database
def test_a_run_that_falls_silent_for_a_moment_is_not_told_of(lab, receiver, pass_time, deliver):
    back, gone = begin_local(lab), begin_local(lab)
    pass_time(24)
    deliver()
    back.send(epoch(1, 30))
    deliver(100)

    (message,) = receiver.messages
    assert message["title"].startswith("mine.py was interrupted")
    assert gone.run_id in message["message"]


@on_one_database
def test_a_loop_of_fits_is_gathered_and_holds_up_no_failure(lab, receiver, deliver):
    for _ in range(25):
        begin_local(lab, "callback").finish(1)
        deliver()
    begin_local(lab, "callback").finish(status="failed", kind="script_error", message="No data.")
    deliver()
    assert [each["type"] for each in receiver.messages] == ["success"] * 3 + ["failure"]
    deliver(301)

    assert len(receiver.messages) == 5
    assert receiver.titles[-1].endswith("and 21 more like it")


@on_one_database
def test_old_runs_logs_and_jobs_that_never_started_are_no_news(lab, receiver, deliver):
    last_week = time.time() - 7 * 86400
    old = begin_local(lab, at=last_week)
    old.send(epoch(1, 1, time=last_week, **NAN))
    old.finish(time=last_week + 1)
    log = "Epoch 1/1\n10/10 - 1s - 100ms/step - loss: nan\n"
    assert lab.http.post(f"{API}/logs", content=log).json()["diverged"]
    lab.report()
    lab.post(f"/jobs/{lab.submit()['id']}/cancel")
    deliver(1000)

    assert receiver.messages == []


@on_one_database
def test_only_an_admin_tests_the_destinations_and_no_job_names_one(lab, receiver):
    lab.settings.notify += f" slack://{SECRET}"
    submitter, path = lab.join("sam", "submitter"), "/admin/notifications/test"
    assert submitter.post(path).status_code == 403
    request = {"workload": "tabular-mlp", "notify": receiver.url}
    assert submitter.post(f"{API}/jobs", json=request).status_code == 422
    assert receiver.messages == []

    page = lab.http.post(path).text
    assert receiver.titles == ["A test from fitscope"]
    assert "The test was sent" in page
    assert "Cannot be used" in page
    assert SECRET not in page
    assert lab.http.get(path).headers["Location"] == "/admin"
