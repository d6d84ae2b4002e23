"""The command that needs nothing else."""

import logging
import sys
from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.cli.terminal import screen
from streamrank.settings import Listening, Ranking

_REDRAW_SECONDS = 0.5

log = logging.getLogger("streamrank")


@click.command()
@option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Stop after this long.  [default: until Ctrl-C on a terminal, or else 10]",
)
@option("--port", type=click.IntRange(0, 65535), metavar="P", help="[default: any free one]")
@options.top
@options.settings_of(Ranking)
def demo(seconds: float | None, port: int | None, top: int, **rest: Any) -> None:
    """Rank a simulated stream live, here and on a web page. It needs no broker."""
    import asyncio
    import math
    from functools import partial

    from streamrank.cli.watch import Watch
    from streamrank.service.run import simulated
    from streamrank.service.tasks import beside, until_signalled
    from streamrank.web import server

    boards = {
        "default": Ranking(**rest),
        "wilson": Ranking("wilson"),
        "mean": Ranking("mean"),
        "last-minute": Ranking(window="1m"),
        "trending": Ranking(half_life="30s"),
    }

    async def main() -> None:
        watch, left = Watch(), seconds or (math.inf if sys.stdout.isatty() else 10)
        async with simulated(boards) as live, beside(partial(server.serve, live, listener)):
            with screen() as show:
                while left > 0:
                    await asyncio.sleep(_REDRAW_SECONDS)
                    if (page := live.board.page(top)).votes:
                        settings = live.board.settings.as_given()
                        show(watch.text(page.document(), dict(live.status()), settings))
                        left -= _REDRAW_SECONDS

    log.info("ranking simulated café reviews; Ctrl-C stops")
    with server.listening(Listening(port=port or 0)) as listener:
        until_signalled(main())
