"""Masks the secrets in a config file without parsing it, so that a broken one is safe too."""

import re

from fitscope.masking.recognition import is_secret
from fitscope.masking.secrets import HIDDEN, hide_in_source

_SECTION_OR_KEY = re.compile(
    r"""^[ \t]*+\[+(?P<section>[\w. -]+)\]+[ \t]*+(?:[#;].*)?$"""
    r"""|(?:^(?P<margin>[ \t]*+[#;]*+[ \t]*+(?:- +)*+)|(?<=[{,])[ \t]*+)"""
    r"""(?P<quote>["']?)(?P<key>\w[\w./ -]{0,80}?)(?P=quote)[ \t]*+(?:=|:(?!//))""",
    re.MULTILINE,
)
_QUOTED = r"""(?s:\"\"\".*?\"\"\"|'''.*?''')|"(?:\\.|[^"\\\n])*+"|'(?:''|[^'\n])*+'"""
_STRING = re.compile(_QUOTED)
_STRING_OR_BRACKET = re.compile(rf"{_QUOTED}|(?P<opens>[\[{{])|(?P<closes>[\]}}])")
_AFTER_A_VALUE = re.compile(r"[ \t]*+(?:[,\]}\n]|(?<=\s)[#;]|\Z)")
_IN_BRACKETS = re.compile(r"[^,\]}\n]*")
_VARIANT = re.compile(r"(?i)[_.-](?:prod|production|dev|test|staging|live|old|new|v\d+)$")
_ANY_VALUE = "value"


def hide_in_config(text: str) -> str:
    """All that stands under a secret's name is masked, such as the section `credentials`."""
    pieces, done, is_secret_section, named = [], 0, False, ""
    for found in _SECTION_OR_KEY.finditer(text):
        if found.start() < done:
            continue
        if found["section"]:
            is_secret_section = any(map(_names_secrets, found["section"].split(".")))
            continue
        # A list of variables has `name: API_KEY`, and then `value: …`.
        key = named if found["key"] == "value" else _VARIANT.sub("", found["key"])
        if found["key"] == "name":
            named = text[found.end() :].partition("\n")[0].split(",")[0].strip("\"' ")
        if is_secret_section or _names_secrets(key):
            start, end = _find_value(text, found)
            if start < end and (is_secret_section or _is_secret(key, text[start:end])):
                pieces += [text[done:start], " " * (text[start] == "\n"), f'"{HIDDEN}"']
                done = end
    return hide_in_source("".join([*pieces, text[done:]]), is_setting=True)


def _find_value(text: str, key: re.Match[str]) -> tuple[int, int]:
    """It ends with its quotes or brackets, or else with the lines that are indented under it."""
    is_json = key["quote"] == '"' and key[0].endswith(":")
    start = len(text) - len(text[key.end() :].lstrip(" \t\n" if is_json else " \t"))
    if (end := _end_of_enclosed(text, start)) and _AFTER_A_VALUE.match(text, end):
        return start, end
    if key["margin"] is None or (is_json and text[start : start + 1].isdigit()):
        bare = _IN_BRACKETS
    else:  # YAML need not indent a list.
        margin = re.escape(key["margin"].replace("-", " "))
        gap = "" if "#" in margin else r"(?:[ \t]*+(?:#.*)?\n)*?"  # Blank lines and comments.
        bare = re.compile(rf".*(?:\n{gap}{margin}(?:[ \t]++\S|- ).*)*")
    found = bare.match(text, start)
    assert found
    return found.span()


def _end_of_enclosed(text: str, start: int) -> int | None:
    if not text.startswith(("[", "{"), start):
        return string.end() if (string := _STRING.match(text, start)) else None
    depth = 0
    for each in _STRING_OR_BRACKET.finditer(text, start):
        if not (depth := depth + bool(each["opens"]) - bool(each["closes"])):
            return each.end()
    return len(text)


def _is_secret(key: str, value: str) -> bool:
    is_several = "\n" in value or value.startswith(("[", "{"))
    return is_several or is_secret(key, value.split(" #")[0].strip("\"' "))


def _names_secrets(key: str) -> bool:
    return is_secret(key, _ANY_VALUE) or is_secret(key.removesuffix("s"), _ANY_VALUE)
