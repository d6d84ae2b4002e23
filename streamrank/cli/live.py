"""The commands that run or read a live board."""

import logging
import sys
from functools import partial
from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.options import DEFAULT_PORT, option
from streamrank.cli.terminal import screen
from streamrank.scale import Scale
from streamrank.settings import Fields, Ranking

_REDRAW_SECONDS = 0.5

log = logging.getLogger("streamrank")


@click.command()
@options.kafka
@options.topic
@options.scale(required=True)
@option("--group", metavar="G", help="A consumer group to report offsets to, for lag tools.")
@option("--host", metavar="ADDRESS", default="127.0.0.1", help="The address to listen on.")
@options.port(DEFAULT_PORT)
@option(
    "--state",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Reserved for checkpoints. Nothing is saved yet: each start recounts the topic.",
)
@option("--skip-bad", is_flag=True, help="Leave out bad rows of the seed and the catalogue.")
@options.settings_of(Ranking, *options.INPUT_GROUPS)
def serve(kafka: str, topic: str, scale: Scale, host: str, port: int, **rest: Any) -> None:
    """Rank a Kafka topic live, and answer over HTTP."""
    from streamrank.decode.mapping import Mapping
    from streamrank.decode.names import event_names
    from streamrank.load import prepare
    from streamrank.logs import Reading
    from streamrank.ranker import Ranker
    from streamrank.service import server
    from streamrank.service.catalogue import CatalogueWatch
    from streamrank.service.pipeline import Pipeline
    from streamrank_consumers.group import report
    from streamrank_consumers.kafka import read_topic

    ranker, inputs = Ranker(scale, **options.given(Ranking, rest)), options.inputs(rest)
    if inputs.totals.columns and not inputs.totals.seed:
        raise click.UsageError("the columns of totals need a --seed to be read from")
    mapping = Mapping(event_names(inputs.fields), topic, log.info)
    watch = CatalogueWatch(inputs.catalogue, ranker, rest["skip_bad"])
    prepare(ranker, inputs, Reading(skip_bad=rest["skip_bad"]))

    async def run() -> None:
        async with read_topic(kafka, topic) as source:
            pipeline = Pipeline(source, mapping, scale, ranker)
            beside: list[Any] = [watch.run] if inputs.catalogue.catalogue else []
            if rest["group"]:
                beside.append(partial(report, kafka, topic, rest["group"], pipeline.position))
            await server.serve(pipeline, host, port, *beside)

    server.until_signalled(run())


@click.command()
@options.url
@option("--watch", is_flag=True, help="Keep the board up to date, until Ctrl-C.")
@options.top
@options.in_category
@options.output
def top(url: str, watch: bool, top: int, **rest: Any) -> None:
    """Show the board of a running server."""
    import time
    from contextlib import suppress

    from streamrank.cli.client import fetch_board
    from streamrank.cli.output import render

    def board() -> tuple[str, str]:
        page, warning = fetch_board(url, top, rest["in_category"])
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
    from streamrank.decode.mapping import Mapping
    from streamrank.decode.names import event_names
    from streamrank.ranker import Ranker
    from streamrank.service import server
    from streamrank.service.pipeline import Pipeline
    from streamrank.service.simulation import Simulation

    scale = Scale(1.0, 5.0)
    ranker = Ranker(scale, **rest)
    mapping = Mapping(event_names(Fields()), "demo", lambda notice: None)
    pipeline = Pipeline(Simulation(), mapping, scale, ranker)

    async def draw() -> None:
        with screen() as show:
            left = seconds or (math.inf if sys.stdout.isatty() else 10)
            while left > 0:
                await asyncio.sleep(_REDRAW_SECONDS)
                if (page := ranker.page(top)).votes:
                    show(render(page.document(), "table"))
                    left -= _REDRAW_SECONDS

    log.info("ranking simulated café reviews; Ctrl-C stops")
    server.until_signalled(server.serve(pipeline, "127.0.0.1", port, draw))
