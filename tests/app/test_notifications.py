"""What a server tells a destination on loopback."""

import pytest

from fitscope.app.notifications.courier import Courier
from fitscope.notifications.destinations import find_destinations
from tests.support.receiver import Receiver


@pytest.fixture
def receiver(lab):
    with Receiver() as opened:
        lab.settings.notify, lab.settings.url = opened.url, "https://lab.example"
        yield opened


def deliver(lab):
    for each in find_destinations(lab.settings.notify):
        Courier(lab.context, each).tick()


def test_a_job_that_ends_is_told_once_with_its_verdict_and_link(lab, receiver):
    attempt = lab.start_run(name="baseline")
    attempt.finish(3, 1, 1)
    lab.post(f"{attempt.path}/events", attempt.last_batch)
    deliver(lab)
    deliver(lab)

    (told,) = receiver.messages
    assert (told["title"], told["type"]) == ("baseline succeeded after 1 s", "success")
    assert attempt.run["diagnosis"]["summary"] in told["message"]
    assert told["message"].endswith(f"https://lab.example/jobs/{attempt.run['job_id']}")
