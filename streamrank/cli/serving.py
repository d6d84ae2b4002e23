"""The commands that keep a state folder, and check it."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from streamrank.cli import kafka as kafka_flags
from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.settings import Consuming, Listening, Login, Ranking


@click.command()
@options.config
@options.scale(default=None)
@options.settings_of(Consuming, Listening, Ranking, *options.INPUT_GROUPS, Login)
def serve(config: str | None, **rest: Any) -> None:
    """Rank Kafka topics or posted events live, and answer over HTTP."""
    from streamrank.cli.terminal import log_as_json
    from streamrank.service.plan import Plan
    from streamrank.settings.config import Config
    from streamrank.web.server import run

    if rest["log_format"] == "json":
        log_as_json()  # Already, in case the file is what fails.
    file, given = Config.read(config), options.chosen(rest)
    address = Listening.of(file.values(given))
    if address.log_format == "json":
        log_as_json()
    run(Plan.of(file, given), address)


@click.command()
@option("--state", metavar="DIR", default=Consuming.state, help="The server's folder.")
@options.config
@option("--kafka", metavar="HOST:PORT", help="Brokers.  [default: those of the checkpoint]")
@option("--format", type=click.Choice(["table", "json"], case_sensitive=False), default="table")
@kafka_flags.security_options
def audit(**rest: Any) -> None:
    """Recount the log up to the last checkpoint, and report any difference.

    The exit status is 1 if there is one. The server may be running.
    """
    import asyncio

    from streamrank.service.audit import audit
    from streamrank.service.state import last_saved

    rest = options.configured(rest)
    saved = last_saved(Path(rest["state"]))
    servers = saved.origin.kafka and (rest["kafka"] or saved.origin.kafka)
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
