"""A message's text and its destinations' secrets."""

import pytest

from fitscope.notifications.destinations import find_destinations
from fitscope.notifications.message import Message
from tests.support.receiver import Receiver

SECRET = "Zq81xk29Wm40pT77bbCd3Ef5"


@pytest.mark.parametrize("form", ["text", "html", "markdown"])
def test_users_words_stay_text_in_every_format(form):
    words = "@everyone <!channel> <a href=x>b</a> [c](http://d.example)\nsecond line"
    with Receiver() as receiver:
        (destination,) = find_destinations(f"{receiver.url}?format={form}")
        assert destination.send(Message.of(words, [words], None, "info")) is None

    for text in (receiver.messages[0]["title"], receiver.messages[0]["message"]):
        assert "everyone" in text
        assert not any(markup in text for markup in ("@everyone", "<!", "<a", "](", "\n"))


def test_secrets_are_masked_and_long_text_is_cut():
    lines = [f"KeyError: api_key={SECRET}", "x" * 10**5]
    message = Message.of("a", lines, f"https://me:{SECRET}@lab.example/runs/1", "info")
    assert SECRET not in message.body
    assert message.body.endswith("…\nhttps://lab.example/runs/1")
    assert len(message.body) < 500


def test_urls_are_split_only_between_urls_and_count_once():
    urls = " json://a.example/x/, mailto://me:pw@b.example?to=c@d.example,e@f.example\njson://a.example/x"
    labels = [each.label for each in find_destinations(urls)]
    assert labels == ["JSON at a.example", "E-Mail at b.example:25"]


@pytest.mark.parametrize(
    ("url", "label"),
    [
        (f"jsons://hooks.example:8443/{SECRET}?+Key={SECRET}", "JSON at hooks.example:8443"),
        (f"ntfy://{SECRET}", "ntfy"),
        (f"pbul://o.{SECRET}", "Pushbullet"),
        (f"slack://T1JJ3T3L2/A1BRTD4JD/{SECRET}", "Slack"),
        (f"tgram://123456789:{SECRET}/1234", "Telegram"),
        (f"https://discord.com/api/webhooks/1234567890/{SECRET}", "Discord"),
    ],
)
def test_a_destination_is_named_without_its_secret(url, label):
    (destination,) = find_destinations(url)
    assert (destination.label, destination.fault) == (label, None)


@pytest.mark.parametrize(
    "url", [SECRET, f"nosuch://{SECRET}", f"tgram://{SECRET}", f"json://[{SECRET}"]
)
def test_a_bad_url_is_explained_without_its_secret(url):
    (destination,) = find_destinations(url)
    assert "URL" in destination.fault
    assert SECRET not in f"{destination.label} {destination.fault}"
