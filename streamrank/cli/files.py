"""The commands that read log files."""

import logging
from pathlib import Path
from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.terminal import progress
from streamrank.scale import Scale
from streamrank.settings import Fields, Ranking

log = logging.getLogger("streamrank")


@click.command()
@options.files
@options.scale(required=False)
@options.top
@options.output
@options.skip_bad
@options.settings_of(Ranking)
@options.settings_of(Fields)
def replay(
    files: tuple[str, ...], scale: Scale | None, top: int, skip_bad: bool, **rest: Any
) -> None:
    """Rank the votes in log files.

    A FILE is CSV, JSON Lines or Parquet, and - is standard input. Usual field names are recognised.
    """
    from streamrank.cli.output import render
    from streamrank.logs import Logs
    from streamrank.ranker import Ranker
    from streamrank.replay import replay

    with progress(files, "Replaying") as on_read:
        logs = Logs(files, Fields(**options.given(Fields, rest)), scale, skip_bad, on_read=on_read)
        ranker = Ranker(logs.scale, **options.given(Ranking, rest))
        replay(logs, ranker)
    click.echo(render(ranker.page(top).document(), rest["format"]))


@click.command()
@options.files
@options.kafka
@options.topic
@options.scale(required=False)
@options.skip_bad
@options.settings_of(Fields)
def publish(
    files: tuple[str, ...], kafka: str, topic: str, scale: Scale | None, skip_bad: bool, **rest: Any
) -> None:
    """Send the votes in log files to a Kafka topic.

    Each becomes a JSON message, keyed by item, that `serve` reads with no field options.
    """
    import asyncio
    import shlex
    from collections import deque

    from streamrank.logs import Logs
    from streamrank.publish import publish

    fields = Fields(**rest)
    if not skip_bad and all(Path(path).is_file() for path in files):
        # Sent records cannot be taken back, so find a bad one before sending any.
        with progress(files, "Checking") as on_read:
            deque(Logs(files, fields, scale, skip_bad, lambda notice: None, on_read), maxlen=0)
    with progress(files, "Publishing") as on_read:
        logs = Logs(files, fields, scale, skip_bad, on_read=on_read)
        sent = asyncio.run(publish(logs, kafka, topic))
    serve = ["streamrank", "serve", "--kafka", kafka, "--topic", topic, "--scale", str(logs.scale)]
    serve += ["--vote-id", "vote_id"] if fields.vote_id else []
    log.info("published %s events; to rank them: %s", f"{sent:,}", shlex.join(serve))
