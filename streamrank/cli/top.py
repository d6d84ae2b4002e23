"""The command that shows a running server's board."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.cli.terminal import screen

if TYPE_CHECKING:
    from streamrank.cli.client import Client

_REDRAW_SECONDS = 0.5
_WATCH_TIMEOUT = 5

log = logging.getLogger("streamrank")


@click.command()
@options.url
@options.read_token
@options.board
@option("--watch", is_flag=True, help="Keep the board up to date, until Ctrl-C.")
@options.top
@option("--bottom", is_flag=True, help="Start from the worst.")
@options.in_category
@options.output
def top(url: str, watch: bool, top: int, bottom: bool, **rest: Any) -> None:
    """Show the board of a running server."""
    from streamrank.cli.client import Client
    from streamrank.cli.output import render

    client = Client(url, rest["read_token"], rest["board"])
    read = partial(client.page, top, rest["in_category"], bottom=bottom)
    if watch:
        client.timeout = _WATCH_TIMEOUT  # A server that hangs must not look live for long.
        _watch(read, client, rest["format"])
    else:
        page = read()
        click.echo(render(page, rest["format"], client.settings_behind(page)))
        if "stale" in page:
            log.warning("the board is stale: %s", page["stale"])


def _watch(read: Callable[[], Any], client: "Client", form: str) -> None:
    from streamrank.cli.client import UnreachableError
    from streamrank.cli.output import render
    from streamrank.cli.watch import Watch

    watch, was_reached = Watch(), True
    with screen() as show, suppress(KeyboardInterrupt):
        while True:
            try:
                page = read()
                if form == "table":
                    show(watch.text(page, client.status(), client.settings_behind(page)))
                else:
                    show(render(page, form))
                was_reached = True
            except UnreachableError as error:
                if form == "table":
                    show(watch.unreachable(str(error)))
                elif was_reached:  # A program reads the output, so this goes to standard error.
                    log.warning("out of reach, trying again: %s", error)
                was_reached = False
            time.sleep(_REDRAW_SECONDS)
