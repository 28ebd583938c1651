"""Puts stand-ins in the place of secrets, and the secrets back for the run that needs them."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fitscope.masking.recognition import find_secrets, is_flag, is_secret, may_be_a_word

HIDDEN = "***"
SETTINGS = ("args", "parameters", "vary")
"""The fields of a request that its script is given."""

_STAND_IN = re.compile(r"\*\*\*\d*")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_LITERAL = re.compile(r"""(?:(?<=to )|(?<=was ))(?:(['"])((?:\\.|[^\\])*?)\1|(\d+))""")
_SHORTEST_KNOWN = 6
"""A shorter value is masked only where it is named, since elsewhere it is likely a coincidence."""
_OF_A_RUN = ("error", "traceback", "notices", "environment", "evidence")


class Secrets:
    """Remembers those of the settings that it has masked, and masks them in any later text too.

    A job's secrets are `***`, `***2` and so on, so that cells which differ in one stay apart.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._stand_ins: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self._placeholders: set[str] = set()
        self._known = set(known)
        self._known_pattern: re.Pattern[str] | None = None

    @classmethod
    def of_job(cls, request: Mapping[str, Any]) -> "Secrets":
        secrets = cls()
        # Stars that the request has of its own stand for themselves.
        own = _STAND_IN.findall(str([request.get(name) for name in SETTINGS]))
        secrets._values = {stars: stars for stars in own}
        secrets.hide_request(request)
        return secrets

    def __bool__(self) -> bool:
        return bool(self._stand_ins)

    def learn_variables(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            if is_secret(name, value):
                self._know(value)
            else:
                self.learn_text(value)

    def learn_run(self, arguments: list[str], constants: Mapping[str, Any]) -> None:
        self.hide_request({"args": arguments, "parameters": dict(constants)})

    def learn_text(self, text: str) -> None:
        for start, end in find_secrets(text)[:200]:
            if not text[start:end].isalpha():  # A password such as `postgres` is a word elsewhere.
                self._know(text[start:end])

    def hide_text(self, text: str) -> str:
        text = self.hide_known(text)
        return _replace(text, find_secrets(text), lambda _: HIDDEN)

    def hide_data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: v if _must_stay(k, v) else self.hide_data(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.hide_data(item) for item in value]
        return self.hide_text(value) if isinstance(value, str) else value

    def hide_setting(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self.hide_setting(name, item) for item in value]
        text = str(value)
        is_placed = name.strip("{}") in self._placeholders and not _STAND_IN.fullmatch(text)
        if is_placed or is_secret(name, text):
            return self._stand_in(value, is_word=may_be_a_word(name, text))
        if not isinstance(value, str):
            return value
        return _replace(text, find_secrets(text, is_setting=True), self._stand_in)

    def hide_arguments(self, arguments: list[str]) -> list[str]:
        words = []
        for before, word in zip(["", *arguments], arguments, strict=False):
            name, equals, value = word.partition("=")
            if before.startswith("-") and "=" not in before and not is_flag(word):
                word = self.hide_setting(before, word)
            if equals and re.fullmatch(r"[\w.+-]+", name) and not _STAND_IN.fullmatch(word):
                words.append(f"{name}={self.hide_setting(name, value)}")
            else:
                words.append(self.hide_setting("", word))
        return words

    def hide_request(self, request: Mapping[str, Any]) -> dict[str, Any]:
        hidden = dict(request)
        if isinstance(args := request.get("args"), list):
            hidden["args"] = self.hide_arguments([*map(str, args)])
        return self._hide_named(hidden, ("parameters", "vary"))

    def hide_overrides(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        return self._hide_named(overrides, ("constants", "arguments"))

    def hide_run(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a run's fields that can hold its user's words."""
        hidden = dict(fields)
        if "args" in fields:
            hidden["args"] = self.hide_arguments(fields["args"])
        if "overrides" in fields:
            hidden["overrides"] = self.hide_overrides(fields["overrides"])
        if "applied_overrides" in fields:
            hidden["applied_overrides"] = hide_applied(fields["applied_overrides"])
        if "configs" in fields:
            hidden["configs"] = [
                {"file": each.file, "text": self.hide_known(each.text)}
                for each in fields["configs"]
            ]
        return hidden | {name: self.hide_data(fields[name]) for name in _OF_A_RUN if name in fields}

    def reveal(self, value: Any) -> Any:
        """Undoes the masking of settings."""
        return _fill(value, lambda stars: self._values.get(stars, stars))

    def _hide_named(self, fields: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
        return dict(fields) | {
            key: {name: self.hide_setting(name, value) for name, value in named.items()}
            for key in keys
            if isinstance(named := fields.get(key), dict)
        }

    def _stand_in(self, value: Any, *, is_word: bool = False) -> str:
        text = str(value)
        if placeholder := _PLACEHOLDER.fullmatch(text):  # What fills it is the secret.
            self._placeholders.add(placeholder[1])
            return text
        if text not in self._stand_ins:
            number = len(self._stand_ins) + 1
            while (stand_in := f"{HIDDEN}{number if number > 1 else ''}") in self._values:
                number += 1
            self._stand_ins[text], self._values[stand_in] = stand_in, value
            if not is_word:
                self._know(text)
        elif not isinstance(value, str):  # It was typed as text, and the script has a number.
            self._values[self._stand_ins[text]] = value
        return self._stand_ins[text]

    def _know(self, value: str) -> None:
        if len(value) >= _SHORTEST_KNOWN:
            self._known.add(value)
            self._known_pattern = None

    def hide_known(self, text: str) -> str:
        if not self._known:
            return text
        if self._known_pattern is None:
            values = "|".join(map(re.escape, sorted(self._known, key=len, reverse=True)))
            self._known_pattern = re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{values})(?![^\W_])")
        return self._known_pattern.sub(HIDDEN, text)


def hide_in_source(text: str, *, is_setting: bool = False) -> str:
    """Every line keeps its number."""
    spans = find_secrets(text, is_setting=is_setting)
    return _replace(text, spans, lambda secret: HIDDEN + "\n" * secret.count("\n"))


def hide_applied(applied: Mapping[str, str]) -> dict[str, str]:
    """The probe's words for an override give the constant's new value, and its old one."""

    def hide(name: str, words: str) -> str:
        literals = (found.span(3 if found[3] else 2) for found in _LITERAL.finditer(words))
        spans = [span for span in literals if is_secret(name, words[slice(*span)])]
        return Secrets().hide_text(_replace(words, spans, lambda _: HIDDEN))

    return {name: hide(name, words) for name, words in applied.items()}


def find_masked_setting(request: Mapping[str, Any]) -> str | None:
    """The field of a request, if any, that has a stand-in where a secret belongs."""
    marker = "a-stand-in"
    filled = _fill(dict(request), lambda _: marker)
    hidden = Secrets().hide_request(filled)
    for field in ("args", "vary"):
        if str(hidden.get(field)).count(marker) < str(filled.get(field)).count(marker):
            return field
    for name, value in filled.get("parameters", {}).items():
        if marker in str(value) and marker not in str(hidden["parameters"][name]):
            return f"parameters.{name}"
    return None


def _must_stay(field: str, value: Any) -> bool:
    """A diff must still apply, and a kind such as `failed` is no secret, whatever a password is."""
    is_kind = field != "message" and isinstance(value, str) and re.fullmatch("[a-z_]+", value)
    return field == "diff" or bool(is_kind)


def _fill(value: Any, value_of: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, value_of) for item in value]
    if not isinstance(value, str):
        return value
    if _STAND_IN.fullmatch(value):
        return value_of(value)
    return _STAND_IN.sub(lambda found: str(value_of(found[0])), value)


def _replace(text: str, spans: list[tuple[int, int]], stand_in: Callable[[str], str]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], stand_in(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])
