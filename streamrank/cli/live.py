"""The commands that show a live board."""

import logging
from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.cli.terminal import screen

_REDRAW_SECONDS = 0.5

log = logging.getLogger("streamrank")


@click.command()
@options.url
@options.read_token
@option("--watch", is_flag=True, help="Keep the board up to date, until Ctrl-C.")
@options.top
@options.in_category
@options.output
def top(url: str, watch: bool, top: int, **rest: Any) -> None:
    """Show the board of a running server."""
    import time
    from contextlib import suppress

    from streamrank.cli.client import Client
    from streamrank.cli.output import render

    def board() -> tuple[str, str]:
        page, warning = Client(url, rest["read_token"]).board(top, rest["in_category"])
        return render(page, rest["format"]), warning

    if not watch:
        text, warning = board()
        click.echo(text)
        if warning:
            log.warning(warning)
        return
    with screen() as show, suppress(KeyboardInterrupt):
        while True:
            show("\n".join(filter(None, board())))
            time.sleep(_REDRAW_SECONDS)
