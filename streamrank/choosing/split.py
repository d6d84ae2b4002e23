"""A log cut in two: the board as it stood at some moment, and the new votes that came after."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from streamrank.core.counts.tallies import Stats
from streamrank.core.events import NO_TIME, RETRACT, Events
from streamrank.core.scoring.scoring import Scoring, store_for
from streamrank.core.store import Store
from streamrank.core.tables.arrays import Bools, Int64s
from streamrank.errors import SettingError
from streamrank.files.moderation import is_moderation


class Split(NamedTuple):
    trained: Store
    held_out: Stats
    """The later live votes of each trained item, by slot."""
    held_out_votes: int
    """Those on new items too."""
    by: str
    """`time` or `place`."""


def split(
    log: Iterable[Events], share: float, scoring: Scoring, announce: Callable[[str], None]
) -> Split:
    """Train on the earliest `share` of the events. The whole log is held in memory.

    Moderation applies to both sides, whenever it came: a review bomb is nothing to foretell.
    """
    batches = [events for events in log if events.size]
    if not batches:
        raise SettingError("the log has no votes to evaluate")
    moderation = [is_moderation(events) for events in batches]
    splittable = ~np.concatenate(moderation)
    times = np.concatenate([events.time for events in batches])[splittable]
    if untimed := int(np.count_nonzero(times == NO_TIME)):
        which = "the log has" if untimed == len(times) else "some events have"
        announce(f"{which} no times, so it is split by place in the files; --time names them")
    early, order = np.zeros_like(splittable), np.arange(len(times)) if untimed else times
    early[splittable] = _earliest(order, round(share * len(times)))
    masks = np.split(early, np.cumsum([events.size for events in batches[:-1]], dtype=int))

    trained, later = (store_for(scoring.scale, [scoring.settings]) for _ in range(2))
    for store in trained, later:
        store.book.ledger.anonymous.keep_all = not splittable.all()  # An exclusion needs them.
    for events, mask in zip(batches, masks, strict=True):
        if not mask.all():
            later.apply(events.only(~mask)._replace(category=None))
    later.all_time.settle()
    with_repeats = later.all_time.sums.votes(0)
    for events, mask, both in zip(batches, masks, moderation, strict=True):
        if (mask | both).any():
            trained.apply(events.only(mask | both)._replace(category=None))
        if mask.any():
            # A trained vote that is sent again or changed is no fresh evidence, and would flatter
            # the methods that trust an item's own votes most.
            later.apply(_retractions(events.only(mask)._replace(category=None)))
    trained.all_time.settle()
    later.all_time.settle()
    if repeats := with_repeats - later.all_time.sums.votes(0):
        announce(f"later votes that repeat or change a trained one are not held out: {repeats:,}")
    held_out = later.all_time.tallies.copy(later.items.find_all(trained.items.names())).of(None)
    return Split(trained, held_out, later.all_time.sums.votes(0), "place" if untimed else "time")


def _earliest(times: Int64s, count: int) -> Bools:
    early = np.zeros(len(times), np.bool_)
    early[np.argsort(times, kind="stable")[:count]] = True
    return early


def _retractions(events: Events) -> Events:
    """Return events that take back the vote of each of these keys. With no time, they win."""
    return events._replace(
        rating=np.full(events.size, RETRACT, np.int32), time=np.full(events.size, NO_TIME)
    )
