"""Writes `docs/reference/findings.md` from each finding's docstring. `make docs` runs it."""

import textwrap

from fitscope import units
from fitscope.findings.catalogue import GROUPS
from fitscope.findings.rule import PROBLEM_SHARE, Rule

_OPENING = f"""\
<!-- Generated from src/fitscope/findings by `make docs`. Edit the findings, not this page. -->

# Findings

A finding gives a cause, the evidence for it, its cost and the fix. fitscope looks for findings in
a recorded run, in a pasted log and in [the doctor's checkup](doctor.md). Runs and logs are judged
each time they are opened, so older ones get today's rules. [Diagnosis](diagnosis.md) says how
shares are counted, and how well the rules do.

A finding is a **problem** when it costs {PROBLEM_SHARE:.0%} or more of the run after start-up, and
otherwise a **note**. Where a log or a checkup cannot give that share, it is a problem if it is
known to do harm. What stops a training is listed first, then what keeps it off the GPU or cuts its
data short, and then the rest by cost.
"""


def write_manual() -> str:
    parts = [_OPENING]
    for group, modules in GROUPS.items():
        parts.append(f"## {group}\n")
        for module in modules:
            parts.append(f"### `{module.RULE.id}`\n")
            for text in (*(module.__doc__ or "").split("\n\n"), _describe_use(module.RULE)):
                wrapped = textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)
                parts.append(f"{wrapped}\n")
    return "\n".join(parts)


def _describe_use(rule: Rule) -> str:
    kinds = {
        "runs": rule.recording_checks,
        "attached processes": rule.watch_checks,
        "logs": rule.log_checks,
        "checkups": rule.checkup_checks,
    }
    text = f"It is looked for in {units.join([kind for kind, checks in kinds.items() if checks])}."
    for words, causes in (
        ("It is listed after a problem that may cause it", rule.follows),
        ("It is left out when another problem explains it", rule.hidden_by),
    ):
        if causes:
            text += f" {words}: {', '.join(f'`{cause}`' for cause in causes)}."
    return text


if __name__ == "__main__":
    print(write_manual(), end="")
