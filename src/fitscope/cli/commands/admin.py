"""The commands that look after a shared server, and the one that tests notifications."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import fitscope
from fitscope import units
from fitscope.errors import FitscopeError

commands = typer.Typer()
tokens = typer.Typer(no_args_is_help=True, help="Make, list and revoke tokens, as an admin.")
commands.add_typer(tokens, name="token")

Host = Annotated[str, typer.Argument(help="The machine's name, as the admin page shows it.")]


@tokens.command("create")
def create_token(
    name: Annotated[str, typer.Argument(help="The person or machine that the token is for.")],
    role: Annotated[
        Literal["viewer", "submitter", "worker", "admin"],
        typer.Option(help="What its holder may do."),
    ],
) -> None:
    """Print a new token. It cannot be shown again."""
    print(fitscope.Client().create_token(name, role).token)


@tokens.command("list")
def list_tokens() -> None:
    """List the tokens' names and roles."""
    from fitscope.cli.printing.tables import print_table

    if found := fitscope.Client().tokens():
        print_table(({"Name": each.name, "Role": each.role} for each in found), sys.stdout)
    else:
        print("There are no tokens apart from the server's own.")


@tokens.command("revoke")
def revoke_token(name: Annotated[str, typer.Argument(help="The name of the token.")]) -> None:
    """Revoke a token, and sign out the browsers that use it. Its jobs are kept."""
    fitscope.Client().revoke_token(name)


@commands.command()
def drain(
    host: Host,
    wait: Annotated[bool, typer.Option(help="Return only once its runs have ended.")] = False,
) -> None:
    """Let a machine finish the runs that it has, and give it no more."""
    going = sum(bool(device.run_id) for device in fitscope.Client().drain(host, wait=wait))
    print(f"{host} takes no more runs, and has {units.plural(going, 'run')} in progress.")


@commands.command()
def resume(host: Host) -> None:
    """Give a drained machine runs again."""
    fitscope.Client().resume(host)
    print(f"{host} takes runs again.")


@commands.command()
def storage() -> None:
    """Show how much disk the server uses."""
    disk = fitscope.Client().storage()
    print(f"Database     {units.size(disk.database_bytes)}")
    print(f"Runs' files  {units.size(disk.files_bytes)}")
    print(f"Uploads      {units.size(disk.uploads_bytes)}")
    print(f"Free         {units.size(disk.free_bytes)}")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The .zip file to create.")]) -> None:
    """Save the database and the stored files. Run it with the server's settings, at any time."""
    from fitscope.app.store.backup import back_up
    from fitscope.settings import load_settings

    runs = back_up(load_settings(), file.expanduser())
    print(f"Saved {units.plural(runs, 'run')} in {file}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `fitscope backup` wrote.")],
) -> None:
    """Fill an empty SQLite or PostgreSQL database from a backup. Stop its servers first."""
    from fitscope.app.store.backup import restore_from
    from fitscope.settings import load_settings

    runs = restore_from(load_settings(), file.expanduser())
    print(f"Restored {units.plural(runs, 'run')}.")


@commands.command()
def notify() -> None:
    """Send a test from this machine to each destination in FITSCOPE_NOTIFY."""
    from fitscope.notifications.destinations import find_destinations, send_test
    from fitscope.settings import load_settings

    if not (destinations := find_destinations(load_settings().notify)):
        raise FitscopeError("Set FITSCOPE_NOTIFY to Apprise URLs, such as ntfys://ntfy.sh/TOPIC.")
    faults = send_test(destinations, None)
    for each, fault in zip(destinations, faults, strict=True):
        print(f"{each.label}: {f'The test failed. {fault}' if fault else 'The test was sent.'}")
    raise typer.Exit(int(any(faults)))
