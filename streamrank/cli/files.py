"""The commands that read log files."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamrank.cli import kafka as kafka_flags
from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.cli.terminal import progress
from streamrank.errors import SettingError
from streamrank.scale import Scale
from streamrank.settings import Fields, Inputs, Ranking

if TYPE_CHECKING:
    from streamrank.ranker import Ranker

_ALL_TIME = {"window": None, "half_life": None, "keep_anonymous": True}

log = logging.getLogger("streamrank")


def ranked(files: Sequence[str], given: dict[str, Any], **ranking: Any) -> "Ranker":
    """Load files as a command's keywords say. `ranking` overrides some of them."""
    from streamrank.files.load import cut_off_of, load
    from streamrank.files.logs import Reading
    from streamrank.files.until import Until
    from streamrank.settings.config import DEFAULT

    ranking = Ranking.picked(given) | ranking
    settings = Ranking(**ranking)  # A mistake here need not wait for the files.
    inputs = Inputs.of(given)
    stop = given["until"]
    if until := None if stop is None else Until.parse(stop, settings.time_zone):
        until.check_after(cut_off_of(inputs.totals))
    with progress(files, "Replaying") as on_read:
        reading = Reading(given["scale"], given["skip_bad"], on_read=on_read)
        if settings.is_timed and inputs.totals.seed and given.get("board", DEFAULT) != DEFAULT:
            # As on a server, the seed is for the boards of all time, and this one goes without.
            ranker = load(files, inputs, reading, until, **ranking | _ALL_TIME).under(**ranking)
        else:
            ranker = load(files, inputs, reading, until, **ranking)
    if settings.is_timed and ranker.version and not (until and until.time is not None):
        log.info("as of %s, the log's latest time; --until sets another", ranker.page(0).as_of)
    if given["in_category"] is not None or given.get("per_category"):
        _check_category(given["in_category"], ranker.categories())
    return ranker


def _check_category(wanted: str | None, known: list[str]) -> None:
    if not known:
        raise SettingError("no rated item has a category; see --category and --catalogue")
    if wanted is not None and wanted.strip() not in known:
        some = ", ".join(map(repr, known[:30])) + ", ..." * (len(known) > 30)
        raise SettingError(f"no rated item is in the category {wanted!r}; there are {some}")


@click.command()
@options.files
@options.scale()
@options.top
@options.in_category
@option("--per-category", is_flag=True, help="Show the top of every category.")
@option(
    "--among",
    multiple=True,
    type=options.Unsplit(),
    metavar="ITEM",
    help="Rank only these items, under a prior made from them. Repeatable.",
)
@options.output
@options.config
@options.board
@options.until
@options.skip_bad
@options.settings_of(Ranking, *options.INPUT_GROUPS)
def replay(files: tuple[str, ...], top: int, among: tuple[str, ...], **rest: Any) -> None:
    """Rank the votes in log files, or tables of totals.

    A FILE is CSV, JSON Lines or Parquet, and - is standard input. Usual field names are recognised.
    """
    from streamrank.cli.output import render, render_categories

    if bool(among) + rest["per_category"] + (rest["in_category"] is not None) > 1:
        raise click.UsageError("give only one of --in-category, --per-category and --among")
    ranker = ranked(files, options.configured(rest))
    settings = ranker.settings.as_given()
    if rest["per_category"]:
        pages = {name: ranker.page(top, 0, name).document() for name in ranker.categories()}
        click.echo(render_categories(pages, rest["format"], settings))
    else:
        page = ranker.rerank(among) if among else ranker.page(top, 0, rest["in_category"])
        click.echo(render(page.document(), rest["format"], settings))


@click.command()
@click.argument("subject", metavar="ITEM")
@click.argument("files", nargs=-1, metavar="[FILE...]")
@options.url
@options.read_token
@options.config
@options.board
@options.scale()
@options.in_category
@option("--format", type=click.Choice(["table", "json"], case_sensitive=False), default="table")
@options.until
@options.skip_bad
@options.settings_of(Ranking, *options.INPUT_GROUPS)
def explain(subject: str, files: tuple[str, ...], url: str, **rest: Any) -> None:
    """Say why an item has its score, and what would move it up.

    It ranks the FILEs as `replay` does. With none, it asks a running server.
    """
    from streamrank.cli.client import Client
    from streamrank.cli.explanation import render_explanation

    rest = options.configured(rest) if files or rest["config"] else rest
    if not files:
        if rest["until"] is not None:
            raise click.UsageError("--until needs a FILE: a server has only its present board")
        options.refuse_flags(Ranking, "the server's own settings apply; give a FILE to try others")
        client = Client(url, rest["read_token"], rest["board"])
        document = client.explanation(subject, rest["in_category"])
        settings = client.settings_behind(document)
    elif explanation := (ranker := ranked(files, rest)).explain(subject, rest["in_category"]):
        document, settings = explanation.document(), ranker.settings.as_given()
    else:
        within = " in the window" * bool(ranker.settings.window)
        raise SettingError(f"item {subject!r} has no live vote{within}")
    click.echo(render_explanation(document, rest["format"], settings))


@click.command()
@options.files
@options.kafka
@options.topic
@option("--moderation-topic", metavar="T", help="Where to send the moderation events in the logs.")
@options.scale()
@options.skip_bad
@options.settings_of(Fields)
@kafka_flags.security_options
def publish(
    files: tuple[str, ...], kafka: str, topic: str, scale: Scale | None, skip_bad: bool, **rest: Any
) -> None:
    """Send the votes in log files to a Kafka topic.

    Each becomes a JSON message, keyed by item, that `serve` reads with no field options.
    """
    import asyncio
    import shlex

    from streamrank.files.logs import Reading, read_events
    from streamrank.files.publish import check_votes_only, publish

    fields, connection = Fields.of(rest), kafka_flags.connection(kafka, rest)
    if (moderation_topic := rest["moderation_topic"]) == topic:
        raise SettingError("--moderation-topic must not be the topic of votes")
    if not (skip_bad and moderation_topic) and all(Path(path).is_file() for path in files):
        # Sent records cannot be taken back, so find a bad one before sending any.
        with progress(files, "Checking") as on_read:
            quietly = Reading(scale, skip_bad, lambda notice: None, on_read)
            for events in read_events(files, fields, quietly):
                if not moderation_topic:
                    check_votes_only(events)
    with progress(files, "Publishing") as on_read:
        logs = read_events(files, fields, Reading(scale, skip_bad, on_read=on_read))
        sent = asyncio.run(publish(logs, connection, topic, moderation_topic))
    serve = ["streamrank", "serve", "--kafka", kafka, "--topic", topic, "--scale", str(logs.scale)]
    serve += ["--vote-id", "vote_id"] if fields.vote_id else []
    serve += ["--moderation-topic", moderation_topic] if moderation_topic else []
    log.info("published %s events; to rank them: %s", f"{sent:,}", shlex.join(serve))
