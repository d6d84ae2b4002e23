"""The commands that help to choose a method and a prior."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from streamrank.cli import options
from streamrank.cli.files import ranked
from streamrank.cli.options import option
from streamrank.cli.terminal import progress
from streamrank.errors import SettingError
from streamrank.settings import METHODS, Fields, Ranking, TotalFields

log = logging.getLogger("streamrank")

_TOTALS = {setting.name for setting in fields(TotalFields)}
_TIMED = "window", "half_life", "time_zone"

_top = partial(option, "--top", type=click.IntRange(1), metavar="N", default=10)
_charts = option(
    "--charts",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Save charts in this folder, as PNG. Needs matplotlib.",
)


@click.command()
@options.files
@options.scale()
@option("--methods", metavar="A,B,...", help="The first orders the rows.  [default: all]")
@_top(help="Show the items that any method has in its top N.")
@options.in_category
@options.output
@_charts
@options.until
@options.skip_bad
@options.settings_of(Ranking, *options.INPUT_GROUPS)
def compare(
    files: tuple[str, ...], methods: str | None, top: int, charts: Path | None, **rest: Any
) -> None:
    """Show each leading item's rank and score under each method.

    It reads the FILEs as `replay` does, and the ranking flags apply to every method.
    """
    from streamrank.choosing.compare import compare
    from streamrank.cli.verdicts import render_comparison, shortened

    settings = Ranking.picked(rest)
    names = _methods(methods, settings)
    _prepare(charts)
    ranker = ranked(files, rest, method="bayes", interval=None)  # Any totals suit these.
    comparison = compare(ranker, names, settings, top, rest["in_category"], log.info)
    click.echo(render_comparison(comparison, rest["format"], ranker.settings.as_given()))
    if charts and not comparison["rows"]:
        log.info("no item is on the board, so there are no charts")
    elif charts:
        from streamrank.choosing.charts import bump_chart, interval_plot, save

        labels = [shortened(row["name"] or row["item"]) for row in comparison["rows"]]
        with _writing(charts):
            save(bump_chart, comparison, labels, charts / "ranks.png", log.info)
            save(interval_plot, comparison, labels, charts / "intervals.png", log.info)


@click.command()
@options.files
@options.scale()
@option(
    "--train",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    default=0.8,
    help="The share of the events, the earliest, to train on.",
)
@_top(help="How many leaders to take the held-out mean of.")
@options.output
@_charts
@options.skip_bad
@options.settings_of(Ranking, Fields, TotalFields)
def evaluate(
    files: tuple[str, ...], train: float, top: int, charts: Path | None, **rest: Any
) -> None:
    """Measure which method and prior best foretell a log's later votes.

    It tries the usual choices, and any ranking flags that you give as one more.
    """
    from streamrank.choosing.evaluate import evaluate
    from streamrank.cli.verdicts import render_evaluation, shortened
    from streamrank.files.logs import Reading, read_events

    if any(rest[name] for name in _TOTALS):
        raise SettingError(
            "evaluate needs a log of single votes, since totals cannot be split into earlier and "
            "later ones; compare takes totals"
        )
    if not 0 < train < 1:  # A range lets NaN through.
        raise SettingError(f"--train must be between 0 and 1, not {train}")
    own = Ranking.picked(rest)
    given = Ranking(**own).as_given()  # A mistake here need not wait for the files.
    if timed := [f"--{name.replace('_', '-')}" for name in _TIMED if name in given]:
        raise SettingError(
            f"evaluate cannot use {' or '.join(timed)}: it weighs all of the earlier votes alike; "
            "compare shows a board under a window or a half-life"
        )
    _prepare(charts)
    with progress(files, "Evaluating") as on_read:
        reading = Reading(rest["scale"], rest["skip_bad"], on_read=on_read)
        events = read_events(files, Fields.of(rest), reading)
        evaluation = evaluate(events, events.scale, own, train, top, log.info)
    click.echo(render_evaluation(evaluation, rest["format"]))
    if charts:
        from streamrank.choosing.charts import evaluation_chart, save

        labels = [shortened(row["flags"]) for row in evaluation["rows"]]
        with _writing(charts):
            save(evaluation_chart, evaluation, labels, charts / "evaluation.png", log.info)


for _flag in evaluate.params:  # It takes these only to say why it cannot use them.
    if isinstance(_flag, click.Option) and _flag.name in (*_TOTALS, *_TIMED):
        _flag.hidden = True


def _methods(listed: str | None, settings: dict[str, Any]) -> list[str]:
    """Return the methods to compare, checked, with that of `--method` first."""
    names = [name for name in METHODS if name != "curve" or settings["curve"]]
    if listed is not None:
        names = [name.strip() for name in listed.split(",")]
    names = [settings["method"], *names] if settings["method"] else names
    others = {name: value for name, value in settings.items() if name != "method"}
    return list(dict.fromkeys(Ranking(method=name, **others).method for name in names))


def _prepare(charts: Path | None) -> None:
    """Fail now, and not after the work, if charts cannot be saved."""
    if charts:
        try:
            import_module("matplotlib")
        except ImportError:
            raise SettingError(
                "--charts needs the extra `charts`; run: pip install matplotlib"
            ) from None
        with _writing(charts):
            charts.mkdir(parents=True, exist_ok=True)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingError(f"cannot save charts in {folder}: {error.strerror}") from None
