"""Takes user names and host names out of a log's text before it is stored."""

import re
from collections.abc import Iterable

_MOST_NAMES = 200
_NAME = r"[\w][\w.-]{0,80}+"
_USERS = [
    re.compile(
        r"(?:/home\d{0,2}|/Users|/users)(?:/(?:users?|staff|students?))?/(?P<name>[^\s/:'\"),;]{1,80}+)"
    ),
    # A Windows account may have spaces in it.
    re.compile(
        r"(?i:[a-z]:[\\/]{1,2}|/mnt/[a-z]/)(?i:users|documents and settings)[\\/]{1,2}"
        r"(?P<name>[^\\/:'\">\n]{1,60}+(?=[\\/>])|[^\s\\/:'\">]{1,60}+)"
    ),
    re.compile(rf"(?<![\w.-])(?P<name>{_NAME})@{_NAME}(?=[:\]\s]|$)"),
]
_HOSTS = [
    re.compile(rf"(?i:host ?name|for host|on host|on node|^host|^node)[:=]? +(?P<name>{_NAME})"),
    re.compile(rf"on this host \((?P<name>{_NAME})\)"),
    re.compile(rf"(?<=\w)@(?P<name>(?=[A-Za-z]){_NAME})"),
    re.compile(rf"(?m)^(?P<name>{_NAME}):\d+:\d+ \[\d+\] NCCL"),
    re.compile(rf"(?m)^(?P<name>{_NAME}):\S{{1,80}}+ {_NAME}\$ "),
    re.compile(rf" ON (?P<name>{_NAME}) CANCELLED"),
    re.compile(rf"srun: error: (?P<name>{_NAME}): task"),
    re.compile(rf"(?:grpc|tcp|hdfs)://(?P<name>{_NAME})"),
    re.compile(r"(?:ip=|(?<![\w.])(?=[\d.]{7,15}:\d))(?P<name>\d{1,3}(?:\.\d{1,3}){3})"),
]
# Accounts and machines are called these too, but elsewhere in a log they are ordinary words.
_WORDS = re.compile(
    "root|users?|admin|(?:local)?host|node|worker|server|gpu|cpu|cuda|nvidia|keras|tensorflow"
    r"|python|train|test|data|model|loss|epoch|step|device|work|main|lib|home|the|\d+|.{0,2}",
    re.IGNORECASE,
)


class Mask:
    """A name that is given away in one place, such as a prompt, is masked everywhere."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._stand_ins: dict[str, str] = {}
        text = "\n".join(texts)
        for stand_in, patterns in (("USER", _USERS), ("HOST", _HOSTS)):
            for name in (found["name"] for each in patterns for found in each.finditer(text)):
                if not _WORDS.fullmatch(name) and len(self._stand_ins) < _MOST_NAMES:
                    self._stand_ins.setdefault(name.rstrip(".") or name, stand_in)
        names = sorted(self._stand_ins, key=len, reverse=True)
        self._known = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, names))})(?![^\W_])")

    def __call__(self, text: str) -> str:
        for stand_in, patterns in (("USER", _USERS[::-1]), ("HOST", _HOSTS)):
            for pattern in patterns:
                text = _replace_name(pattern, stand_in, text)
        if not self._stand_ins:
            return text
        return self._known.sub(lambda found: self._stand_ins[found[0]], text)


def _replace_name(pattern: re.Pattern[str], stand_in: str, text: str) -> str:
    def masked(found: re.Match[str]) -> str:
        start, end = found.span("name")
        return text[found.start() : start] + stand_in + text[end : found.end()]

    return pattern.sub(masked, text)
