"""Votes with no key. Only a window, a half-life or moderation ever looks at one again."""

import numpy as np

from streamrank.core.events import NO_TIME, RETRACT, Events
from streamrank.core.ledger.deltas import Deltas, votes_of
from streamrank.core.tables.arrays import Int32s, Int64s, State, grown
from streamrank.core.tables.chains import Chains
from streamrank.core.tables.jit import Kernel

KEPT = 1_000_000
"""Unless all are to be kept, they are forgotten whenever there are more, to bound memory."""


class Anonymous:
    def __init__(self) -> None:
        self.count = 0
        self.keep_all = False
        self.forgotten_until: int | None = None
        """The time of the latest vote that is in the tallies alone, if any is."""
        self._item: Int32s = np.zeros(0, np.int32)
        self._rating: Int32s = np.zeros(0, np.int32)
        self._time: Int64s = np.zeros(0, np.int64)
        self._by_item = Chains()

    def add(self, events: Events, items: Int32s, ledger_rows: Int32s) -> None:
        """Keep the votes among `events` that have no row in the ledger."""
        if (size := self.count + len(items)) > len(self._time):
            self._item, self._rating = grown(self._item, size), grown(self._rating, size)
            self._time = grown(self._time, size)
        kept = self._item, self._rating, self._time, self.count
        self.count = _append.run(*kept, ledger_rows, items, events.rating, events.time)
        if self.count > KEPT and not self.keep_all:
            before = NO_TIME if self.forgotten_until is None else self.forgotten_until
            self.forgotten_until = int(self._time[: self.count].max(initial=before))
            self.count, self._by_item = 0, Chains()

    def since(self, start: int) -> Deltas:
        return self._votes(np.flatnonzero(self._time[: self.count] >= start))

    def on(self, item: int) -> Deltas:
        return self._votes(self._rows_of(item))

    def remove(self, item: int, until: int) -> Deltas:
        """Drop an item's votes up to a time, and return them."""
        rows = self._rows_of(item)
        rows = rows[self._time[rows] <= until]
        votes = self._votes(rows)
        self._rating[rows] = RETRACT
        return votes

    def state(self) -> State:
        return {
            "item": self._item[: self.count],
            "rating": self._rating[: self.count],
            "time": self._time[: self.count],
            "keep_all": self.keep_all,
            "forgotten_until": self.forgotten_until,
        }

    def restore(self, state: State) -> None:
        self._item, self._rating, self._time = state["item"], state["rating"], state["time"]
        self.keep_all, self.forgotten_until = state["keep_all"], state["forgotten_until"]
        self.count = len(self._time)

    def _rows_of(self, item: int) -> Int64s:
        new = np.arange(self._by_item.count, self.count)
        self._by_item.add(self._item[new], new)
        return self._by_item.rows_of(item)

    def _votes(self, rows: Int64s) -> Deltas:
        rows = rows[self._rating[rows] != RETRACT]
        return votes_of(self._item[rows], self._rating[rows], self._time[rows])


@Kernel
def _append(
    kept_item: Int32s,
    kept_rating: Int32s,
    kept_time: Int64s,
    count: int,
    ledger_rows: Int32s,
    items: Int32s,
    ratings: Int32s,
    times: Int64s,
) -> int:
    for at in range(len(items)):
        if ledger_rows[at] < 0 and ratings[at] != RETRACT:
            kept_item[count], kept_rating[count] = items[at], ratings[at]
            kept_time[count] = times[at]
            count += 1
    return count
