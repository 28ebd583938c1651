"""Makes, finds and revokes tokens."""

import hashlib
import logging
import math
import re
import threading
import time
from dataclasses import replace
from typing import NamedTuple

from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict, Field, TypeAdapter, field_validator
from sqlalchemy import func, select

from fitscope.app.access.people import Person
from fitscope.app.problems import ConflictError, NotFoundError, quoted
from fitscope.app.store.database import Database, take_turn
from fitscope.app.store.tables import TokenRow
from fitscope.credentials import derive, find_or_make_token, new_token, worker_token
from fitscope.errors import FitscopeError
from fitscope.logging_setup import log_event
from fitscope.recording.described import Described
from fitscope.recording.values import storable
from fitscope.schemas import NewToken, Role, Token
from fitscope.settings import Settings

logger = logging.getLogger(__name__)

MOST_TOKENS = 1000
_TRUSTED_SECONDS = 1
"""How long a token that another server has revoked can still be taken."""
_Key = tuple[str, bool]
"""A digest, and whether it is of a cookie."""
_ROLE: TypeAdapter[Role] = TypeAdapter(Role)


class TokenRequest(Described):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=64, examples=["ada"])
    """It owns the jobs. A new token with the name of a revoked one takes them over."""
    role: Role

    @field_validator("name")
    @classmethod
    def _be_plain(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.@-]*", name := name.strip().lower()):
            raise ValueError("Use letters, digits and . _ @ -, starting with a letter or a digit")
        return name


class Secret(NamedTuple):
    text: str
    is_cookie: bool = False

    @property
    def digest(self) -> str:
        """A token is too random to guess, so it needs no slow hash."""
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()

    def as_cookie(self) -> "Secret":
        return self if self.is_cookie else Secret(derive(storable(self.text), "session"), True)


class Tokens:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        own, workers = find_or_make_token(settings), worker_token(settings)
        if own == workers:
            raise FitscopeError("FITSCOPE_WORKER_TOKEN must differ from FITSCOPE_TOKEN.")
        # Browsers share cookies between a host's ports, so each server's has a name of its own.
        self.cookie_name = f"fitscope_{derive(own, 'name')[:8]}"
        built_in = {own: Person("admin", "admin"), workers: Person("worker", "worker")}
        self._built_in = {
            (secret.digest, secret.is_cookie): person
            for token, person in built_in.items()
            for secret in (Secret(token), Secret(token).as_cookie())
        }
        self._named: dict[_Key, Person] = {}
        self._read_at = -math.inf
        self._reading = threading.Lock()

    async def identify(self, secret: Secret) -> Person | None:
        key, asked_at = (secret.digest, secret.is_cookie), time.monotonic()
        person = self._built_in.get(key)
        if person is None and secret.text:
            # One that is unknown may have just been made on another server.
            since = asked_at - _TRUSTED_SECONDS * (key in self._named)
            if self._read_at < since:
                await run_in_threadpool(self._read, unless_since=since)
            person = self._named.get(key)
        return person and replace(person, cookie=secret.as_cookie().text)

    def all(self) -> list[Token]:
        with self._database.read() as session:
            rows = session.scalars(select(TokenRow).order_by(TokenRow.name))
            return [Token.model_validate(row, from_attributes=True) for row in rows]

    def create(self, request: TokenRequest, by: Person) -> NewToken:
        secret, name = Secret(new_token()), request.name
        made = NewToken(name=name, role=request.role, created_at=time.time(), token=secret.text)
        with self._database.write() as session:
            take_turn(session.connection(), "tokens")
            if self._is_built_in(name) or session.get(TokenRow, name) is not None:
                raise ConflictError(f"There is already a token named {quoted(name)}.")
            if session.scalars(select(func.count(TokenRow.name))).one() >= MOST_TOKENS:
                raise ConflictError(f"There may be up to {MOST_TOKENS:,} tokens. Revoke one first.")
            digests = {"digest": secret.digest, "cookie_digest": secret.as_cookie().digest}
            session.add(TokenRow(**made.model_dump(exclude={"token"}), **digests))
        log_event(logger, "A token was made", name=name, role=request.role, by=by.name)
        return made

    def revoke(self, name: str, by: Person) -> None:
        name = storable(name).lower()
        if self._is_built_in(name):
            raise ConflictError("That token comes from the server's settings. Change it there.")
        with self._database.write() as session:
            if (row := session.get(TokenRow, name, with_for_update=True)) is None:
                raise NotFoundError(f"There is no token named {quoted(name)}.")
            session.delete(row)
        with self._reading:
            self._read_at = -math.inf
        log_event(logger, "A token was revoked", name=name, by=by.name)

    def _is_built_in(self, name: str) -> bool:
        return any(person.name == name for person in self._built_in.values())

    def _read(self, unless_since: float) -> None:
        """All at once, so that the requests of a hundred machines share one query."""
        columns = select(TokenRow.name, TokenRow.role, TokenRow.digest, TokenRow.cookie_digest)
        with self._reading:
            if self._read_at >= unless_since:
                return
            began = time.monotonic()
            with self._database.read() as session:
                self._named = {
                    key: Person(name, _ROLE.validate_python(role))
                    for name, role, digest, cookie_digest in session.execute(columns)
                    for key in ((digest, False), (cookie_digest, True))
                }
            self._read_at = began
