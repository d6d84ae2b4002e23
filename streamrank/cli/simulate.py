"""The command that makes up votes."""

import math
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from streamrank.cli import kafka as kafka_flags
from streamrank.cli.options import option

if TYPE_CHECKING:
    from streamrank.service.simulation import Vote
    from streamrank_consumers.kafka import Connection


@click.command()
@option(
    "--rate",
    type=click.IntRange(0, 10**9),
    metavar="N",
    default=300,
    help="Events a second. 0 is as fast as possible.",
)
@option(
    "--events",
    type=click.IntRange(0, 10**18),
    metavar="N",
    help="Stop after this many.  [default: until Ctrl-C]",
)
# It has no variable, since STREAMRANK_SEED names a server's table of totals.
@click.option("--seed", type=int, metavar="N", default=1, help="The same seed, the same votes.")
@option("--kafka", metavar="HOST:PORT", help="Brokers, split by commas.  [default: print them]")
@option("--topic", metavar="T", help="The topic to send them to.")
@kafka_flags.security_options
def simulate(
    rate: int, events: int | None, seed: int, kafka: str | None, topic: str | None, **rest: Any
) -> None:
    """Make up café reviews, as JSON Lines or on a Kafka topic.

    They are on the scale 1:5, with categories, changes of mind and retractions.
    """
    from streamrank.service.simulation import Town, paced

    batches = paced(islice(Town(seed).votes(), events), rate or math.inf)
    if kafka and topic:
        _send(batches, kafka_flags.connection(kafka, rest), topic)
    elif kafka or topic:
        raise click.UsageError("give both --kafka and --topic, or neither")
    else:
        _print(batches)


def _send(batches: AsyncIterator[list["Vote"]], connection: "Connection", topic: str) -> None:
    from msgspec.json import encode

    from streamrank.service.tasks import until_signalled
    from streamrank_consumers.kafka import writing

    async def send() -> None:
        async with writing(connection, topic, may_create=True) as writer:
            async for votes in batches:
                await writer.write((vote["item"].encode(), encode(vote)) for vote in votes)

    until_signalled(send())


def _print(batches: AsyncIterator[list["Vote"]]) -> None:
    import asyncio
    import os

    from msgspec.json import encode

    async def write() -> None:
        async for votes in batches:
            for vote in votes:  # Unbuffered and line by line, so that a signal cuts none in two.
                os.write(sys.stdout.fileno(), encode(vote) + b"\n")

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: sys.exit())  # Only an exception ends a blocked write.
    with suppress(BrokenPipeError):
        asyncio.run(write())
