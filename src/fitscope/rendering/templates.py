"""Fills templates. Everything put into one is escaped."""

import re
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fitscope import __version__, units
from fitscope.comparison import ratio_text
from fitscope.findings import log_text, watch_summary
from fitscope.hardware.metrics import METRICS
from fitscope.hardware.nvml import throttle_reason_names
from fitscope.runs.listing import by_line
from fitscope.schemas import ACTIVE
from fitscope.schemas.findings import TIME_LABELS
from fitscope.workloads.limits import kind_of


def fill(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(now=time.time(), **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fitscope.frontend"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": units.number,
        "whole": units.count,
        "as_logged": units.as_logged,
        "plural": units.plural,
        "duration": units.duration,
        "rough": units.rough_duration,
        "size": units.size,
        "ratio": ratio_text.ratio_for_table,
        "settings": lambda overrides: ratio_text.describe_settings(overrides.settings()),
        "with_code": _with_code,
        "utc": lambda seconds: datetime.fromtimestamp(seconds, UTC),
        "flatten": lambda values: list(_flatten(values)),
        "by_line": by_line,
        "watched_shares": watch_summary.shares,
        "throttle_reasons": throttle_reason_names,
    }
    environment.tests["model_file"] = lambda path: kind_of(path) == "model"
    environment.globals |= {
        "version": __version__,
        "is_report": False,
        "log_words": log_text,
        "ACTIVE": ACTIVE,
        "METRICS": METRICS,
        "TIME_LABELS": TIME_LABELS,
    }
    return environment


def _with_code(text: str) -> Markup:
    """Escapes it, and shows what is between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested facts as rows of a label and a text, without those that are unknown."""
    for key, value in values.items():
        name = key if key.isupper() else key.removesuffix("_bytes").replace("_", " ")
        label = f"{prefix} {name}".strip()
        if isinstance(value, Mapping):
            yield from _flatten(
                value, "" if key in ("hardware", "versions", "variables") else label
            )
        elif isinstance(value, bool):
            yield label, "yes" if value else "no"
        elif isinstance(value, list):
            yield label, ", ".join(map(str, value)) or "none"
        elif isinstance(value, int) and key.endswith("_bytes"):
            yield label, units.size(value)
        elif value is not None:
            yield label, f"{value:g}" if isinstance(value, float) else str(value)
