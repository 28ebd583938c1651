"""What `fitscope run` was asked to run."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SECRET_NAME = re.compile(r"secret|passw|pwd|credential|auth\b|token\b|key\b", re.IGNORECASE)
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=\?)\S*=\S*")
_HIDDEN = "***"


@dataclass(frozen=True)
class CommandLine:
    target: str
    """A script's path, or a module's name."""
    arguments: list[str]
    is_module: bool = False
    profile: bool = False

    @property
    def name(self) -> str:
        return self.target if self.is_module else Path(self.target).absolute().name

    def for_python(self) -> list[str]:
        return [*(["-m"] if self.is_module else []), self.target, *self.arguments]

    def for_probe(self) -> dict[str, Any]:
        spec = {"module" if self.is_module else "script": self.target, "args": self.arguments}
        return {**spec, "overrides": {"profile": True}} if self.profile else spec

    def for_record(self) -> str:
        """Without what looks like a secret."""
        words = self.for_python()[: 1 + self.is_module] + hide_secrets(self.arguments)
        return shlex.join(words)[:2000]


def hide_secrets(arguments: list[str]) -> list[str]:
    words = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        name, equals, _ = word.partition("=")
        if before.startswith("-") and "=" not in before and _SECRET_NAME.search(before):
            words.append(_HIDDEN)
        elif equals and "://" not in name and _SECRET_NAME.search(name):
            words.append(f"{name}={_HIDDEN}")
        else:
            words.append(_URL_SECRETS.sub(_HIDDEN, word) if "://" in word else word)
    return words
