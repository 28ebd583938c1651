"""A checkup as text for a terminal, and as Markdown for a forum."""

import re
import textwrap
from collections.abc import Mapping

from fitscope import __version__
from fitscope.doctor.masking import mask
from fitscope.recording.checkup import Checkup

_WIDTH = 100
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&@#$!]")


def to_text(checkup: Checkup) -> str:
    lines = [f"fitscope doctor: {checkup.summary}", f"  {checkup.platform}", f"  {checkup.python}"]
    lines.append("")
    width = max(len(link.title) for link in checkup.links)
    for link in checkup.links:
        state = "FAILED" if link.state == "failed" else link.state.replace("_", " ")
        if not checkup.has_problem:  # Having no card is nothing to shout about.
            state = state.lower()
        start = f"  {state:<11}  {link.title:<{width}}  "
        lines += _wrap(link.seen, start, " " * len(start))
    for finding in checkup.findings:
        lines += ["", f"{finding.severity.capitalize()}: {finding.title} [{finding.id}]"]
        lines += [*_wrap(finding.evidence, "  ", "  "), *_wrap(f"Fix: {finding.fix}", "  ", "  ")]
        lines += [f"      {command}" for command in (finding.code or "").splitlines()]
    return "\n".join(_CONTROL.sub(" ", line) for line in lines)


def _wrap(text: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )


def to_markdown(checkup: Checkup, private_names: Mapping[str, str]) -> str:
    def safe(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", _CONTROL.sub(" ", mask(text, private_names)))

    lines = [
        f"### fitscope doctor: {safe(checkup.summary)}",
        "",
        f"{safe(checkup.platform)}, fitscope {__version__}",
        "",
        "| Link | State | Seen |",
        "|---|---|---|",
    ]
    for link in checkup.links:
        lines.append(f"| {link.title} | {link.state.replace('_', ' ')} | {safe(link.seen)} |")
    for finding in checkup.findings:
        heading = f"**{finding.severity.capitalize()}: {safe(finding.title)}** (`{finding.id}`)"
        lines += [
            "",
            heading,
            "",
            f"Seen: {safe(finding.evidence)}",
            "",
            f"Fix: {safe(finding.fix)}",
        ]
        if finding.code:  # Indented, since no text can close that kind of block.
            commands = mask(finding.code, private_names).splitlines()
            lines += ["", *(f"    {_CONTROL.sub(' ', command)}" for command in commands)]
    return "\n".join(lines)
