"""Whoever holds a token."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from fitscope.app.problems import ForbiddenError
from fitscope.schemas import Role


@dataclass(frozen=True)
class Person:
    name: str
    role: Role
    cookie: str = field(default="", repr=False)
    """Stands for the token in a browser."""

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"

    @property
    def may_submit(self) -> bool:
        return self.role in ("submitter", "admin")

    def may_change(self, owner: str | None) -> bool:
        return self.is_admin or (self.may_submit and owner == self.name)

    def require_own(self, owner: str | None) -> None:
        if not self.may_change(owner):
            raise ForbiddenError(f"This belongs to {owner}. Only they or an admin may change it.")

    def require_recorder(self, source: str, owner: str | None) -> None:
        """Workers record the queue's runs, and anyone else only those that they made themselves."""
        may_record = self.role == "worker" if source == "queue" else owner == self.name
        if not (may_record or self.is_admin):
            raise ForbiddenError("This token may not add to that run.")


async def _find_person(request: Request) -> Person:
    person: Person = request.state.person
    return person


Asker = Annotated[Person, Depends(_find_person)]
