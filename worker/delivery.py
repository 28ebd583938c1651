"""Hands the files that a run wrote to the server, and then its folder can go."""

from pathlib import Path

from fitscope import units
from fitscope.connection import Connection, ServerError
from fitscope.recording.protocol import MAX_FILE_BYTES, MAX_FILES
from fitscope.recording.values import storable
from fitscope.settings import Settings
from fitscope.worker.run_folder import RunFolder, name_on_server


def choose_files(folder: RunFolder) -> tuple[list[str], bool]:
    """The files that fit on the server, and whether that is all of them."""
    written = folder.written_files()
    chosen: list[str] = []
    room = MAX_FILE_BYTES
    for name in written[-MAX_FILES:]:  # The largest: a model matters more than a thousand plots.
        room -= (folder.work / name).stat().st_size
        if room < 0:
            break
        chosen.append(name)
    return chosen, len(chosen) == len(written)


def overflow_notice(settings: Settings, folder: RunFolder) -> str | None:
    if choose_files(folder)[1]:
        return None
    return (
        f"The script wrote more than the {MAX_FILES:,} files or {units.size(MAX_FILE_BYTES)} that "
        f"the server keeps. All of them are on the worker, in {_kept_path(settings, folder)}."
    )


def upload_files(connection: Connection, folder: RunFolder) -> bool:
    """Returns whether the server now has them all. Raises ServerError if it may yet take them."""
    names, is_complete = choose_files(folder)
    address = f"/runs/{folder.run_id}/attempts/{folder.attempt}/files"
    for name in names:
        try:
            with (folder.work / name).open("rb") as file:
                params = {"path": storable(name_on_server(name))}
                connection.request("PUT", address, params=params, content=file)
        except ServerError as error:
            if error.may_pass or error.status == 401:
                raise
            is_complete = False
        except OSError:
            is_complete = False
    return is_complete


def clear_away(settings: Settings, folder: RunFolder, *, keep_files: bool) -> None:
    if keep_files and folder.files.exists():
        settings.make_folder("kept")
        folder.files.rename(_kept_path(settings, folder))
    folder.remove()


def _kept_path(settings: Settings, folder: RunFolder) -> Path:
    return settings.home / "kept" / folder.path.name
