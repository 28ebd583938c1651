"""`fitscope sync`."""

import typer

commands = typer.Typer()


@commands.command()
def sync() -> None:
    """Send the runs that were recorded while no server could be reached."""
    from fitscope import units
    from fitscope.connection import Connection
    from fitscope.local.delivery.outbox import deliver_outbox
    from fitscope.settings import load_settings

    settings = load_settings()
    delivered = deliver_outbox(settings, Connection.from_settings(settings, timeout_seconds=60))
    print(f"Sent {units.plural(len(delivered), 'run')}.")
