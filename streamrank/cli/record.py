"""The command that saves a topic as a log file."""

import logging
import shlex
from pathlib import Path
from typing import Any

import click

from streamrank.cli import kafka as kafka_flags
from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.errors import SettingError
from streamrank.settings import Fields, Ranking

_BOUND = "TIME|offset:N"

log = logging.getLogger("streamrank")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@option("--kafka", metavar="HOST:PORT", help="Brokers, split by commas.")
@option("--topic", multiple=True, metavar="T", help="A topic of votes. Repeatable.")
@option("--moderation-topic", metavar="T", help="A topic of moderation events, to save with them.")
@options.scale(default=None)
@option("--from", metavar=_BOUND, help="Where to begin.  [default: the oldest record]")
@option("--until", metavar=_BOUND, help="Where to end; by partition, offset:0=120,1=95.")
@option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@options.config
@options.settings_of(Fields)
@kafka_flags.security_options
def record(file: Path, config: str | None, overwrite: bool, **rest: Any) -> None:
    """Save a Kafka topic, or a range of it, as a log that replays to the same board.

    Messages are read as `serve` reads them, and written as JSON Lines that need no field options.
    """
    import asyncio

    from streamrank.cli.tables import counted
    from streamrank.service.plan import Plan
    from streamrank.service.record import Bound, record
    from streamrank.settings.config import Config

    ends = {name: rest.pop(name) for name in ("from", "until")}
    settings, given = Config.read(config), options.chosen(rest)
    values = settings.values(given)
    zone = Ranking.of(values).time_zone
    first, last = (Bound.parse(text, name, zone) for name, text in ends.items())
    if not (values.get("kafka") and values.get("scale")):
        raise SettingError("record needs --kafka, --topic and --scale, or a --config with them")
    plan = Plan.of(settings, given)
    done = asyncio.run(record(plan, file, first, last, overwrite))

    if done.rejected:
        log.warning("left out %s, as a server does", counted(done.rejected, "bad record"))
    if done.ignored:
        log.info("ignored %s", counted(done.ignored, "record"))
    if plan.origin.history or plan.catalogue.catalogue:
        log.warning("the recording lacks the config's backfill, seed or catalogue")
    name = f"./{file}" if str(file).startswith("-") else str(file)
    replay = ["streamrank", "replay", name, "--scale", str(plan.scale)]
    replay += ["--vote-id", "vote_id"] * done.has_vote_ids + options.flags(Ranking.picked(values))
    log.info("recorded %s; to rank them: %s", counted(done.events, "event"), shlex.join(replay))
