"""What a search finds a run by, on a server and among local runs alike."""

import re
from collections.abc import Iterable

from fitscope.runs.config_keys import flatten_all
from fitscope.schemas import Run

_START_OF_COMMIT = re.compile("[0-9a-f]{4,64}")
_LONGEST_CONFIG_WORDS = 4000


def fold_words(parts: Iterable[str | None]) -> str:
    """Folded here, because SQLite's own case-insensitive match knows only ASCII."""
    return " ".join(dict.fromkeys(filter(None, parts))).casefold()


def search_words(run: Run) -> str:
    """`run` has its secrets masked, or a search would tell them letter by letter.

    Its commit is left out, since a short word would be found in the middle of many.
    """
    origin, command = run.origin, run.environment.get("command")
    keys = " ".join(f"{key}={value}" for (_, key), value in flatten_all(run.configs).items())
    return fold_words(
        [
            *(run.id, run.job_id, run.name, run.owner, *run.tags, run.note),
            *(run.script, run.workload, run.entry, " ".join(run.args)),
            command if isinstance(command, str) else None,
            *(f"{name}={value}" for name, value in run.overrides.constants.items()),
            *(run.device, run.device_kind, run.device_name),
            *(origin.project, origin.branch, "dirty" if origin.dirty else None),
            *(origin.slurm_job, origin.slurm_name),
            *(config.file for config in run.configs),
            keys[:_LONGEST_CONFIG_WORDS],
        ]
    )


def query_words(query: str) -> list[str]:
    return query.casefold().split()


def is_setting(word: str) -> bool:
    """Its value must end where the word does, or `epochs=1` would find `epochs=10`."""
    return "=" in word[1:-1]


def may_start_a_commit(word: str) -> bool:
    return bool(_START_OF_COMMIT.fullmatch(word))


def is_found_by(run: Run, query: str) -> bool:
    words, commit = search_words(run), run.origin.commit or ""
    return all(
        word + " " * is_setting(word) in f"{words} "
        or (may_start_a_commit(word) and commit.startswith(word))
        for word in query_words(query)
    )
