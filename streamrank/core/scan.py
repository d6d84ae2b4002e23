"""The order of the board, found by scoring every item.

Higher score first, compared at 9 decimals; then higher surplus; then item id by code point.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamrank.core.arrays import Floats, Int64s
from streamrank.core.ids import IdTable
from streamrank.core.tallies import Tallies

TICKS = 1e9
"""Two scores are equal when they round to the same number of 1/TICKS."""


class Row(NamedTuple):
    """An item's place on the board. Equal scores share a rank: 1, 2, 2, 4."""

    rank: int
    item: str
    score: float
    votes: int
    mean: float


class Scan:
    """The score of every item at one moment. Each query takes O(items), in NumPy and Arrow."""

    def __init__(self, scores: Floats, tallies: Tallies, ids: IdTable) -> None:
        """`scores` is by slot, and is -inf for an item that is off the board."""
        self.scores = scores
        self.ticks = np.rint(scores * TICKS)
        self._tallies = tallies
        self._ids = ids

    def page(self, start: int, stop: int) -> list[Row]:
        slots, above = self.leaders(start, stop)
        rising = -self.ticks[slots]
        ranks = (above + 1 + rising.searchsorted(rising)).tolist()
        return self._rows(slots[start - above :], ranks[start - above :])

    def row(self, slot: int) -> Row:
        return self._rows(np.array([slot]), [1 + self._count_above(self.ticks[slot])])[0]

    def leaders(self, start: int, stop: int) -> tuple[Int64s, int]:
        """Return the slots in order, up to place `stop`, from the first that ties with `start`.

        Places count from 0. The second result is the place of the first slot.
        """
        stop = min(stop, self._count_above(-np.inf))
        if start >= stop:
            return np.zeros(0, np.int64), start
        best = np.partition(self.ticks, -stop)[-stop:]
        lowest, highest = best[0], np.partition(best, -1 - start)[-1 - start]
        above = self._count_above(highest)
        slots = np.flatnonzero((self.ticks >= lowest) & (self.ticks <= highest))
        keys = {
            "score": -self.ticks[slots],
            "surplus": -self._tallies.surplus(self._tallies.of(slots)),
            "item": self._ids.names().to_arrow().take(slots),
        }
        rising = [(key, "ascending") for key in keys]
        order = pc.select_k_unstable(pa.record_batch(keys), stop - above, rising)
        return slots[order.to_numpy()], above

    def _count_above(self, tick: float) -> int:
        return int(np.count_nonzero(self.ticks > tick))

    def _rows(self, slots: Int64s, ranks: list[int]) -> list[Row]:
        stats = self._tallies.of(slots)
        names = map(self._ids.name, slots.tolist())
        numbers = self.scores[slots], stats.n.astype(np.int64), stats.sum / stats.n
        return list(map(Row, ranks, names, *(column.tolist() for column in numbers)))
