"""The places that FITSCOPE_NOTIFY names. Their URLs are secrets, and never leave this module."""

import hashlib
import logging
import re
import threading
from concurrent.futures import Future, wait
from functools import cache, cached_property
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fitscope.masking.secrets import HIDDEN, Secrets
from fitscope.notifications.message import Message

if TYPE_CHECKING:
    from apprise import NotifyBase

PATIENCE_SECONDS = 10
"""The longest that a person waits for destinations to answer."""
NO_ANSWER = f"It did not answer within {PATIENCE_SECONDS} seconds."
# A URL may have commas of its own, as in a list of recipients.
_BETWEEN_URLS = re.compile(r"[\s,;]+(?=[a-z0-9]+://)", re.IGNORECASE)
_SCHEME = re.compile(r"([a-z0-9]{1,20})://", re.IGNORECASE)
_PART_OF_A_URL = re.compile(r"[^\s/:@?&=,#]{4,}")
_LONGEST_REASON = 300


class Destination:
    def __init__(self, url: str) -> None:
        self._url = url
        self._turn = threading.Lock()

    @cached_property
    def id(self) -> str:
        """The same on every machine. It is slow to work out, since a password may be short."""
        url = self._url.rstrip("/").encode(errors="replace")
        return hashlib.pbkdf2_hmac("sha256", url, b"fitscope", 20_000, 8).hex()

    @property
    def label(self) -> str:
        """Apprise's own private form of a URL keeps paths and headers, which hold tokens too."""
        if (service := self._service) is None:
            scheme = _SCHEME.match(self._url)
            return f"{scheme[0] if scheme else ''}{HIDDEN}"
        host = service.host or ""
        is_address = "." in host or host == "localhost"  # Many services have a token there.
        if is_address and host in service.url(privacy=True):  # type: ignore[no-untyped-call]
            return f"{service.service_name} at {host}{f':{service.port}' if service.port else ''}"
        return str(service.service_name)

    @property
    def fault(self) -> str | None:
        """Why nothing can ever be sent there."""
        if self._service is not None:
            return None
        if not _SCHEME.match(self._url):
            return "It is not a URL, such as ntfys://ntfy.sh/TOPIC."
        return "Apprise does not know this kind of URL, or a part of it is missing or wrong."

    def send(self, message: Message) -> str | None:
        """Returns why it failed. It can take as long as the destination likes."""
        import apprise

        if (service := self._service) is None:
            return self.fault
        with self._turn:
            result = apprise.Apprise(service).notify(
                message.body, message.title, message.level, body_format="text"
            )
        with result:
            reason = next((each.message for each in result.logs()), "It refused the message.")
            return None if result else self._hide(reason)[:_LONGEST_REASON]

    @cached_property
    def _service(self) -> "NotifyBase | None":
        import apprise  # With its plugins, it takes most of a second.

        logging.getLogger("apprise").propagate = False  # Its lines quote parts of URLs.
        # With a time limit it would send from a pool of threads, which a process waits for at exit.
        asset = apprise.AppriseAsset(
            app_id="fitscope", app_desc="fitscope", async_mode=False, service_timeout=0
        )
        try:
            return apprise.Apprise.instantiate(self._url, asset)
        except Exception:  # Some plugins raise as they parse, with the URL in the message.
            return None

    def _hide(self, text: str) -> str:
        parts = _PART_OF_A_URL.findall(f"{self._url} {unquote(self._url)}")
        shown = self.label.lower()
        return Secrets(each for each in parts if each.lower() not in shown).hide_text(text)


@cache
def find_destinations(urls: str | None) -> tuple[Destination, ...]:
    """One that is named twice counts once."""
    named = (each.strip(" \t\r\n,;") for each in _BETWEEN_URLS.split(urls or ""))
    return tuple({each.id: each for each in map(Destination, filter(None, named))}.values())


def send_test(destinations: tuple[Destination, ...], link: str | None) -> list[str | None]:
    """To all at once. Returns why each failed."""
    message = Message.of("A test from fitscope", ["Notifications reach you here."], link, "info")

    def send(destination: Destination, outcome: Future[str | None]) -> None:
        outcome.set_result(destination.send(message))

    outcomes: list[Future[str | None]] = [Future() for _ in destinations]
    for each, outcome in zip(destinations, outcomes, strict=True):
        if each.fault:
            outcome.set_result(each.fault)
        else:
            threading.Thread(target=send, args=(each, outcome), daemon=True).start()
    wait(outcomes, PATIENCE_SECONDS)
    return [each.result() if each.done() else NO_ANSWER for each in outcomes]
