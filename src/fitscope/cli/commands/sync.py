"""`fitscope sync`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def sync(
    folder: Annotated[
        Path | None,
        typer.Argument(
            help="A copied data folder, its outbox, or one run's folder. It is left as it is.",
            readable=False,
        ),
    ] = None,
) -> None:
    """Send the runs that were recorded while no server could be reached.

    Without FOLDER, it sends those of this machine. It exits with 1 if any of FOLDER's is not sent.
    """
    from fitscope import units
    from fitscope.connection import Connection
    from fitscope.local.delivery.copied_folder import deliver_folder
    from fitscope.local.delivery.outbox import deliver_outbox
    from fitscope.settings import load_settings
    from fitscope.terminal import plain

    settings = load_settings()
    connection = Connection.from_settings(settings, timeout_seconds=60)
    if folder is None:
        print(f"Sent {units.plural(len(deliver_outbox(settings, connection)), 'run')}.")
        return
    counts = Counter[str]()
    for what, state, remark in deliver_folder(folder.expanduser(), connection):
        counts[state] += 1
        if state != "known":
            print(
                plain(f"{'Sent' if state == 'sent' else 'Did not send'} {what}. {remark}".strip())
            )
    known = f" It had {counts['known']:,} already." * bool(counts["known"])
    refused = f" Not sent: {counts['refused']:,}." * bool(counts["refused"])
    print(f"Sent {units.plural(counts['sent'], 'run')} to {connection.url}.{known}{refused}")
    raise typer.Exit(1 if refused else 0)
