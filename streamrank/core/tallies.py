"""Per-item statistics and their running totals, all in integers so that they never drift."""

from typing import Any, NamedTuple, cast

import numpy as np

from streamrank.core.arrays import Floats, Int32s, Int64s, grown
from streamrank.core.index import AHEAD
from streamrank.core.jit import Kernel, prefetch
from streamrank.core.ledger import Deltas
from streamrank.scale import STEPS, Scale

# The columns of an item's row. A sum of squares would overflow one column, so each square is
# split at _SPLIT bits and the two parts are summed apart.
_COLUMNS = 5
_VOTES, _POSITIVE, _SUM, _SQUARES_HIGH, _SQUARES_LOW = range(_COLUMNS)
_SPLIT = 27


class Stats:
    """The statistics of some items, as the columns that a method scores.

    Of a single row they are plain numbers, which are much quicker than columns of one.
    """

    def __init__(self, rows: Int64s) -> None:
        self.rows = rows
        self._columns: Any = rows.T if rows.ndim > 1 else rows.tolist()
        self.n: Floats = self._columns[_VOTES] * 1.0
        self.sum: Floats = self._columns[_SUM] / float(STEPS)

    @classmethod
    def of(cls, rows: list[tuple[int, ...]]) -> "Stats":
        return cls(np.array(rows, np.int64).reshape(-1, _COLUMNS))

    @property
    def k(self) -> Floats:
        """The number of positive votes."""
        return cast(Floats, self._columns[_POSITIVE] * 1.0)

    @property
    def squares(self) -> Floats:
        """The sum of the squares of the ratings."""
        high, low = self._columns[_SQUARES_HIGH], self._columns[_SQUARES_LOW]
        return cast(Floats, (high * 2.0**_SPLIT + low) / STEPS**2)


class Totals(NamedTuple):
    """Sums over all items."""

    items: int
    """How many have a live vote."""
    votes: int
    steps: int
    """The sum of all ratings, in steps of the scale."""


class Tallies:
    """The statistics of every item, by slot. An item's row is contiguous: one vote, one miss."""

    def __init__(self, scale: Scale, positive_above: float) -> None:
        self.totals = Totals(0, 0, 0)
        self._rows: Int64s = np.zeros((0, _COLUMNS), np.int64)
        self._slots = 0
        self._ends = round(scale.low * STEPS) + round(scale.high * STEPS)
        self._threshold = round(float(positive_above) * STEPS, 3)

    def __len__(self) -> int:
        return self._slots

    def add(self, deltas: Deltas, slots: int) -> None:
        """Fold in deltas, in O(1) each. `slots` is the number of items ever seen."""
        self._rows, self._slots = grown(self._rows, slots), slots
        change = _add.run(self._rows, deltas, self._threshold)
        items, votes, steps = self.totals
        self.totals = Totals(items + int(change[0]), votes + int(change[1]), steps + int(change[2]))

    def votes(self, slot: int) -> int:
        return self._rows.item(slot, _VOTES)

    def all(self) -> Stats:
        return Stats(self._rows[: self._slots])

    def of(self, slots: Int32s | Int64s) -> Stats:
        return Stats(self._rows.take(slots, axis=0))

    def one(self, slot: int) -> Stats:
        return Stats(self._rows[slot])

    def surplus(self, stats: Stats) -> Int64s:
        """Return `sum − N × middle of the scale`, in half steps. It orders equal scores."""
        return 2 * stats.rows[:, _SUM] - self._ends * stats.rows[:, _VOTES]


@Kernel
def _add(rows: Int64s, deltas: Deltas, threshold: float) -> tuple[np.int64, np.int64, np.int64]:
    rated = votes = steps = np.int64(0)
    for at in range(len(deltas)):
        if at + 2 * AHEAD < len(deltas):
            soon = deltas[at + 2 * AHEAD]["item"]
            prefetch(rows, soon)
            prefetch(rows, soon + 1)  # A row may end in the next cache line.
        delta = deltas[at]
        item, rating, sign = delta["item"], np.int64(delta["rating"]), np.int64(delta["sign"])
        before = rows[item, _VOTES]
        rows[item, _VOTES] += sign
        rows[item, _POSITIVE] += sign * (rating > threshold)
        rows[item, _SUM] += sign * rating
        rows[item, _SQUARES_HIGH] += sign * (rating * rating >> _SPLIT)
        rows[item, _SQUARES_LOW] += sign * (rating * rating & (1 << _SPLIT) - 1)
        rated += sign * (min(before, before + sign) == 0)
        votes += sign
        steps += sign * rating
    return rated, votes, steps
