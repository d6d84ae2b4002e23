"""The commands that keep a state folder, and check it."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from streamrank.cli import kafka as kafka_flags
from streamrank.cli import options
from streamrank.cli.options import DEFAULT_PORT, option
from streamrank.scale import Scale
from streamrank.settings import Ranking

state = option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="streamrank-state",
    help="The folder of checkpoints, and of the local log.",
)


@click.command()
@options.scale(required=True)
@state
@option("--kafka", metavar="HOST:PORT", help="Brokers, split by commas.  [default: a local log]")
@option("--topic", multiple=True, metavar="T", help="A topic of votes. Repeatable.")
@option("--write-topic", metavar="T", help="A topic of streamrank's own, for posted events.")
@option("--group", metavar="G", help="A consumer group to report offsets to, for lag tools.")
@option("--skip-gaps", is_flag=True, help="Go on without records that Kafka has lost.")
@option(
    "--backfill",
    multiple=True,
    type=options.Unsplit(),
    metavar="FILE",
    help="Older events, to load once. Repeatable.",
)
@option("--skip-bad", is_flag=True, help="Leave out bad rows of a backfill, seed or catalogue.")
@option("--host", metavar="ADDRESS", default="127.0.0.1", help="The address to listen on.")
@options.port(DEFAULT_PORT)
@option("--write-token", metavar="TOKEN", help="What writers must send. Needed off loopback.")
@options.read_token
@options.settings_of(Ranking, *options.INPUT_GROUPS)
@kafka_flags.security_options
def serve(scale: Scale, kafka: str | None, write_topic: str | None, **rest: Any) -> None:
    """Rank Kafka topics or posted events live, and answer over HTTP."""
    import msgspec

    from streamrank.core.scoring import Scoring
    from streamrank.service.history import history_of
    from streamrank.service.origin import Origin
    from streamrank.service.run import Plan, run
    from streamrank.service.server import Address

    topics = [name.strip() for given in rest["topic"] for name in given.split(",") if name.strip()]
    if kafka and not (topics or write_topic):
        raise click.UsageError("--kafka needs a --topic")
    if not kafka and (topics or write_topic or rest["group"]):
        raise click.UsageError("--topic, --write-topic and --group need --kafka")
    if write_topic in topics:
        raise click.UsageError("--write-topic must be a topic of its own, and not a --topic")
    ranking, inputs = options.given(Ranking, rest), options.inputs(rest)
    Scoring(scale, Ranking(**ranking))  # A mistake here is not one of the state's.
    history = history_of(rest["backfill"], inputs.totals, rest["skip_bad"])
    origin = Origin.of(kafka, topics, write_topic, inputs.fields)
    run(
        Plan(
            state=rest["state"],
            origin=msgspec.structs.replace(origin, history=history),
            scale=scale,
            ranking=ranking,
            catalogue=inputs.catalogue,
            skip_bad=rest["skip_bad"],
            address=Address(rest["host"], rest["port"], rest["read_token"], rest["write_token"]),
            connection=kafka_flags.connection(kafka, rest) if kafka else None,
            group=rest["group"],
            skip_gaps=rest["skip_gaps"],
        )
    )


@click.command()
@state
@option("--kafka", metavar="HOST:PORT", help="Brokers.  [default: those of the checkpoint]")
@option("--format", type=click.Choice(["table", "json"], case_sensitive=False), default="table")
@kafka_flags.security_options
def audit(state: Path, kafka: str | None, **rest: Any) -> None:
    """Recount the log up to the last checkpoint, and report any difference.

    The exit status is 1 if there is one. The server may be running.
    """
    import asyncio

    from streamrank.service.audit import audit
    from streamrank.service.state import last_saved

    saved = last_saved(state)
    servers = saved.origin.kafka and (kafka or saved.origin.kafka)
    report = asyncio.run(audit(saved, kafka_flags.connection(servers, rest) if servers else None))
    click.echo(json.dumps(report, indent=2) if rest["format"] == "json" else _told(report))
    sys.exit(not report["equal"])


def _told(report: dict[str, Any]) -> str:
    from streamrank.cli.tables import aligned, counted

    sides = "checkpoint", "recount"
    rows = [[side, *(f"{count:,}" for count in report[side].values())] for side in sides]
    parts = [aligned(["", *report["recount"]], rows, left=[""])]
    if report["equal"]:
        return f"{parts[0]}\n\nEvery item in {report['path']} equals the recount."
    if report["differences"]:
        header = "item", "votes", "recounted votes", "sum", "recounted sum"
        rows = [
            [
                each["item"],
                *(f"{each[side][kind]:,}" for kind in ("votes", "sum") for side in sides),
            ]
            for each in report["differences"]
        ]
        parts.append(aligned(header, rows, left=["item"]))
    what = counted(report["items_that_differ"], "item") if report["differences"] else "the prior"
    return "\n\n".join([*parts, f"{report['path']} differs from the recount in {what}."])
