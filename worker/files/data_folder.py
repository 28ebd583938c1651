"""Puts a folder of the worker's where a script looks for its data."""

import os
from collections.abc import Sequence
from pathlib import Path

from fitscope import folders, units
from fitscope.worker.confinement.rules import is_within
from fitscope.workloads.faults import SetupError, named
from fitscope.workloads.worker_places import DataFolder


def find_data_folder(given: str, hidden: Sequence[str]) -> DataFolder:
    """With its real path. Raises SetupError."""
    data = DataFolder.read(given)
    path = os.path.realpath(os.path.expanduser(data.path))
    if is_within(path, hidden):
        raise SetupError(f"The worker hides {named(data.path)} from jobs, so it cannot be used.")
    if not os.path.isdir(path):
        raise SetupError(
            f"There is no folder {named(data.path)} on the worker that took this run. If only one "
            "machine has it, name one of that machine's devices."
        )
    if not os.access(path, os.R_OK | os.X_OK):
        raise SetupError(f"The worker's user may not read {named(data.path)}.")
    return data._replace(path=path)


def link_data_folder(data: DataFolder, work: Path) -> str:
    """By a link, which lets a run do only what it may by the whole path. Returns a notice."""
    place = Path(os.path.normpath(work / data.place))
    own = [each for each, _ in folders.walk(place) if each.is_file()]
    in_the_way = [each for each in own if each.suffix == ".py" or each == place]
    in_the_way += filter(os.path.isfile, place.parents)
    if in_the_way:
        raise SetupError(
            f"The data folder cannot be put at {named(data.place)}, because the project has "
            f"{named(os.path.relpath(in_the_way[0], work))}. Give the path that the script reads "
            f"too, as in data/images={data.path}."
        )
    folders.remove(place)
    place.parent.mkdir(parents=True, exist_ok=True)
    place.symlink_to(data.path)
    notice = f"The script's {data.place} was {data.path} on the worker"
    if count := sum(not each.name.startswith(".") for each in own):
        notice += f", in place of the {units.plural(count, 'file')} that the project has there"
    return f"{notice}."
