"""The command that hands the ledger to Apache Flink."""

from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.options import option
from streamrank.settings import Consuming, Listening, Login, Ranking


@click.command()
@option("--totals-topic", required=True, metavar="U", help="The compacted topic to write.")
@options.config
@options.scale(default=None)
@options.settings_of(Consuming, Listening, Ranking, *options.INPUT_GROUPS, Login)
def flink(config: str | None, totals_topic: str, **rest: Any) -> None:
    """Print a Flink SQL job that folds votes into a topic of totals.

    It takes the settings of `serve`, and refuses those that totals cannot honour.
    """
    from streamrank.flink.job import Job
    from streamrank.settings.config import Config

    job = Job(Config.read(config), options.chosen(rest), totals_topic)
    click.echo(job.sql(), nl=False)
    click.echo(job.advice(), err=True)
