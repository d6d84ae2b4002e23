"""Make a ranker from files: logs or totals, with any seed and catalogue."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streamrank.core.events import NO_TIME, RETRACT, Events
from streamrank.decode.times import time_of
from streamrank.errors import EventError, SettingError
from streamrank.files.logs import (
    LogOrTotals,
    Reading,
    read_catalogue,
    read_either,
    read_events,
    read_totals,
)
from streamrank.files.moderation import is_moderation
from streamrank.files.replay import replay
from streamrank.files.timeline import Timeline
from streamrank.files.until import Until
from streamrank.ranker import Ranker
from streamrank.settings import Fields, Inputs, Ranking, TotalFields


def load(
    paths: Sequence[str],
    inputs: Inputs,
    reading: Reading,
    until: Until | None = None,
    **ranking: Any,
) -> Ranker:
    """Rank `paths`, which are logs of votes or, with no seed, may be tables of totals.

    The clock stands at `until`, or else at the latest event's time.
    """
    if inputs.totals.cut_off and not inputs.totals.seed:
        raise SettingError("--cut-off needs --seed")
    log, tables = _opened(paths, inputs, reading)
    if tables and until:
        raise SettingError("--until needs a log of votes, and not a table of totals")
    if tables and Ranking(**ranking).is_timed:
        raise SettingError("--window and --half-life need a log of votes: totals have no times")
    stream = log or tables
    assert stream
    ranker = Ranker(stream.scale, clock=(until or Until()).clock, **ranking)
    _prepare(ranker, inputs, reading)
    for totals in tables or ():
        ranker.fold_totals(totals)
    if log:
        events: Iterable[Events] = _dated(log) if ranker.settings.is_timed else log
        events = until.cut(events) if until else events
        replay(events if cut_off_of(inputs.totals) == NO_TIME else _timed(events), ranker)
    return ranker


def _opened(paths: Sequence[str], inputs: Inputs, reading: Reading) -> LogOrTotals:
    if inputs.totals.seed:
        return read_events(paths, inputs.fields, reading), None
    if inputs.totals.columns:
        return None, read_totals(paths, inputs.totals, inputs.fields, reading)
    return read_either(paths, inputs.fields, reading)


def _prepare(ranker: Ranker, inputs: Inputs, reading: Reading) -> None:
    """Give a new ranker its catalogue and its seed, where there are any."""
    reading = Reading(ranker.scale, reading.skip_bad, reading.announce)
    if inputs.catalogue.catalogue:
        ranker.fold_catalogue(read_catalogue(inputs.catalogue, reading))
    if inputs.totals.seed:
        seed(ranker, inputs.totals, inputs.fields, reading)


def seed(ranker: Ranker, totals: TotalFields, log_fields: Fields, reading: Reading) -> None:
    assert totals.seed
    category = "none" if log_fields.category == "none" else None
    fields, cut_off = Fields(item=totals.seed_item, category=category), cut_off_of(totals)
    for part in read_totals([totals.seed], totals, fields, reading):
        ranker.fold_totals(part, cut_off=cut_off)


def cut_off_of(totals: TotalFields) -> int:
    try:
        return NO_TIME if totals.cut_off == "none" else time_of(totals.cut_off)
    except EventError as error:
        raise SettingError(f"cut_off: {error}") from None


def _dated(log: Iterable[Events]) -> Iterator[Events]:
    for events in log:
        if (untimed := (events.time == NO_TIME) & (events.rating != RETRACT)).any():
            raise SettingError(
                f"a vote on {events.item.text(int(untimed.argmax()))!r} has no time, which "
                "--window and --half-life need of every vote; name the times with --time"
            )
        yield events


def _timed(log: Iterable[Events]) -> Iterator[Events]:
    timeline = Timeline()
    for events in log:
        if ((timeline.known(events) == NO_TIME) & ~is_moderation(events)).any():
            raise SettingError(
                "the log has a vote with no time, which the seed may or may not hold; name the "
                "times with --time, or pass --cut-off none if the seed holds none of the log"
            )
        yield events
