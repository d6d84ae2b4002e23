"""`streamrank moderate`: a command for each op, which asks a running server."""

from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.errors import StreamrankError

_OPS = {
    "erase_user": "Drop a user's votes and id, for good.",
    "remove_item": "Drop an item's votes, for good.",
    "hide_item": "Keep an item off every board.",
    "restore_item": "Undo hide-item.",
    "exclude_votes": "Stop counting an item's votes within a range of time.",
    "include_votes": "Undo exclude-votes, within a range or else wholly.",
}


@click.group()
def moderate() -> None:
    """Erase a user, remove or hide an item, or exclude votes, on a running server."""


def _add_command(op: str, summary: str) -> None:
    subject = "user" if op == "erase_user" else "item"

    @moderate.command(op.replace("_", "-"), help=summary)
    @click.argument("ids", nargs=-1, required=True, metavar=f"{subject.upper()}...")
    @options.url
    @option("--moderation-token", metavar="SECRET", help="The server's.")
    @options.config
    def command(ids: tuple[str, ...], **rest: Any) -> None:
        from streamrank.cli.client import Client
        from streamrank.cli.tables import counted

        times = {name: each for name, each in rest.items() if name.startswith("votes_")}
        rest = options.configured(rest)
        client = Client(rest["url"], rest["moderation_token"])
        if not client.moderate([{"op": op, subject: each, **times} for each in ids])["visible"]:
            raise StreamrankError("it is in the log, but the server has yet to read that far")
        click.echo(f"{op}: done for {counted(len(ids), subject)}.", err=True)

    if op.endswith("_votes"):
        for end, text in ("from", "The first moment."), ("until", "The first moment after them."):
            click.option(f"--{end}", f"votes_{end}", metavar="TIME", help=text)(command)


for _each in _OPS.items():
    _add_command(*_each)
