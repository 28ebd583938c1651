"""`fitscope label`."""

from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.output_files import say
from fitscope.errors import FitscopeError

commands = typer.Typer()


@commands.command()
def label(
    identifier: options.Identifier,
    name: options.Name = None,
    tags: options.Tags = None,
    untag: Annotated[
        list[str] | None, typer.Option(metavar="TAG", help="A tag to remove. Repeat it for more.")
    ] = None,
    note: options.Note = None,
) -> None:
    """Rename a job or a run, add or remove its tags, or change its note."""
    from fitscope.local.stored.choice import open_results
    from fitscope.terminal import plain

    if name is None and note is None and not (tags or untag):
        raise FitscopeError("Say what to change, with --name, --tag, --untag or --note.")
    added, removed = options.read_labels(name, tags, note), options.read_labels(tags=untag)
    client = open_results(say, identifier)
    item = client.find(identifier)
    kept = [tag for tag in [*item.tags, *added.tags] if tag not in removed.tags]
    options.read_labels(tags=kept)
    item = client.label(item, name=name, tags=kept, note=note)
    tagged = f", tagged {', '.join(item.tags)}" if item.tags else ""
    print(plain(f"{item.id} is “{item.name}”{tagged}."))
