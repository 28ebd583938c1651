"""Tells today's rules from those that judged a stored run."""

import hashlib
from functools import cache
from pathlib import Path

from fitscope import analysis


@cache
def rules_edition() -> str:
    """A digest of the analysis' source, so that no change to a rule can be forgotten."""
    digest = hashlib.sha256()
    for path in sorted(Path(analysis.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
