"""A notification, in which users' words stay plain text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from fitscope.masking.secrets import Secrets
from fitscope.terminal import plain

Level = Literal["info", "success", "warning", "failure"]
_LONGEST_TITLE = 200
_LONGEST_LINE = 400
# Chat services act on a mention, a tag or a link's label even in what is sent as plain text.
_MARKUP = re.compile(r"@(?=\S)|<(?=\S)|\](?=[(\[:])")
_LOGIN = re.compile(r"(?<=://)[^/]*@")


@dataclass(frozen=True)
class Message:
    title: str
    lines: tuple[str, ...]
    link: str | None
    level: Level

    @classmethod
    def of(
        cls, title: str, lines: Iterable[str | None], link: str | None, level: Level
    ) -> "Message":
        kept = tuple(_as_text(each, _LONGEST_LINE) for each in dict.fromkeys(lines) if each)
        return cls(_as_text(title, _LONGEST_TITLE), kept, link and _LOGIN.sub("", link), level)

    @property
    def body(self) -> str:
        return "\n".join(filter(None, [*self.lines, self.link]))


def _as_text(words: str, longest: int) -> str:
    text = plain(" ".join(Secrets().hide_text(words).split()))
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
