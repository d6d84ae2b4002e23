"""The commands that show a live board."""

import logging
import sys
from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.cli.terminal import screen
from streamrank.settings import Ranking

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


@click.command()
@option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Stop after this long.  [default: until Ctrl-C on a terminal, or else 10]",
)
@options.port(0)
@options.top
@options.settings_of(Ranking)
def demo(seconds: float | None, port: int, top: int, **rest: Any) -> None:
    """Rank a simulated stream live, with no broker."""
    import asyncio
    import math

    from streamrank.cli.output import render
    from streamrank.ranker import Ranker
    from streamrank.service import server, simulation
    from streamrank.service.folding import Folder, Progress
    from streamrank.service.http import application
    from streamrank.service.origin import Origin
    from streamrank.service.pipeline import Pipeline

    ranker, origin = Ranker((1, 5), **rest), Origin(None, (simulation.TOPIC,), None, {})
    pipeline = Pipeline(simulation.Simulation(), Folder(ranker, origin, Progress()))

    async def draw() -> None:
        with screen() as show:
            left = seconds or (math.inf if sys.stdout.isatty() else 10)
            while left > 0:
                await asyncio.sleep(_REDRAW_SECONDS)
                if (page := ranker.page(top)).votes:
                    show(render(page.document(), "table"))
                    left -= _REDRAW_SECONDS

    log.info("ranking simulated café reviews; Ctrl-C stops")
    with server.listening(server.Address("127.0.0.1", port)) as listener:
        app = application(pipeline, listener.guard)
        server.until_signalled(server.serve(app, listener, pipeline.run, draw))
