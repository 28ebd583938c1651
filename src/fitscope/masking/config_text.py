"""Masks the secrets in a config file, line by line, so that one which cannot be parsed is safe."""

import re

from fitscope.masking.recognition import is_secret
from fitscope.masking.secrets import HIDDEN, hide_in_source

_LINE = re.compile(
    r"""(?P<indent>[ \t]*+)[#;]?[ \t]*+(?:- )?"""
    r"""(?:["']?(?P<key>[\w. -]{1,80}?)["']?[ \t]*+(?:=|:(?!//))[ \t]*+)?(?P<value>.*?),?"""
)
_SECTION = re.compile(r"\[+([\w. -]+)\]+\s*")
_OPENS_BLOCK = re.compile(r"""[|>][+-]?|[\[{]|\"\"\"|\'\'\'|""")
_ONLY_BRACKETS = re.compile(r"""[\[\]{}"'\s]*""")
_ANY_VALUE = "value"


def hide_in_config(text: str) -> str:
    """All that stands under a secret's name is masked, such as the section `credentials`."""
    lines, block_indent, closer, is_secret_section = [], None, None, False
    for line in text.split("\n"):
        found = _LINE.fullmatch(line.rstrip())
        assert found
        indent, key, value = len(found["indent"]), found["key"] or "", found["value"]
        is_item = line.lstrip().startswith("- ")  # YAML need not indent a list.
        if block_indent is not None and line.strip() and indent + is_item <= block_indent:
            block_indent = None
        if closer:
            lines.append(closer if closer in line else HIDDEN)
            closer = None if closer in line else closer
        elif section := _SECTION.fullmatch(line):
            is_secret_section = _names_secrets(section[1])
            lines.append(line)
        elif key and _OPENS_BLOCK.fullmatch(value):
            if block_indent is None and _names_secrets(key):
                block_indent, closer = indent, value if len(value) == 3 else None
            lines.append(line)
        elif block_indent is not None or is_secret_section or _is_secret(key, value):
            masked = value if _ONLY_BRACKETS.fullmatch(value) else f'"{HIDDEN}"'
            lines.append(line[: found.start("value")] + masked + line[found.end("value") :])
        else:
            lines.append(line)
    return hide_in_source("\n".join(lines), is_setting=True)


def _is_secret(key: str, value: str) -> bool:
    is_list = value.startswith(("[", "{"))
    return _names_secrets(key) if is_list else is_secret(key, value.split(" #")[0].strip("\"' "))


def _names_secrets(key: str) -> bool:
    return is_secret(key, _ANY_VALUE) or is_secret(key.removesuffix("s"), _ANY_VALUE)
