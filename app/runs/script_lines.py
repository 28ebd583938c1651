"""Stores and reads a run's time by line, and the files that it ran and read."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.http.problems import NotFoundError
from fitscope.app.store.tables import AttemptRow, ConfigRow, RunRow, ScriptProfileRow, SourceRow
from fitscope.masking.secrets import Secrets
from fitscope.recording.script_profile import ConfigFile, ScriptProfile, SourceFile


def store_profile(session: Session, attempt_key: int, profile: ScriptProfile) -> None:
    fields = profile.model_dump(include=set(ScriptProfile.model_fields), exclude_defaults=True)
    session.merge(ScriptProfileRow(attempt_key=attempt_key, profile=fields))


def store_source(session: Session, attempt_key: int, source: SourceFile) -> None:
    fields = source.model_dump(include=set(SourceFile.model_fields))
    session.merge(SourceRow(attempt_key=attempt_key, **fields))


def store_config(session: Session, attempt_key: int, config: ConfigFile) -> None:
    session.merge(ConfigRow(attempt_key=attempt_key, file=config.file, text=config.text))


def read_configs(session: Session, attempt_keys: list[int]) -> dict[int, list[ConfigFile]]:
    found: dict[int, list[ConfigFile]] = {key: [] for key in attempt_keys}
    query = select(ConfigRow).where(ConfigRow.attempt_key.in_(attempt_keys))
    for row in session.scalars(query.order_by(ConfigRow.file)):
        found[row.attempt_key].append(ConfigFile(file=row.file, text=row.text))
    return found


def read_profile(session: Session, run: RunRow, secrets: Secrets) -> ScriptProfile:
    query = select(ScriptProfileRow.profile).join(AttemptRow)
    found = session.scalar(
        query.where(AttemptRow.run_key == run.key, AttemptRow.number == run.attempt)
    )
    if found is None:
        raise NotFoundError(f"The lines of run {run.id} have not been timed.")
    return ScriptProfile(**found | {"lines": secrets.hide_data(found.get("lines", []))})


def read_sources(session: Session, run: RunRow, secrets: Secrets) -> list[SourceFile]:
    query = select(SourceRow).join(AttemptRow).order_by(SourceRow.file)
    rows = session.scalars(
        query.where(AttemptRow.run_key == run.key, AttemptRow.number == run.attempt)
    )
    return [
        SourceFile.model_construct(
            file=row.file, text=row.text and secrets.hide_known(row.text), reason=row.reason
        )
        for row in rows
    ]
