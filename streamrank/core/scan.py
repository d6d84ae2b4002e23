"""The order of a board, found by scoring every item on it.

Higher score first, compared at 9 decimals; then higher surplus; then item id by code point.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamrank.core.arrays import Floats, Int32s, Int64s, Slots
from streamrank.core.ids import IdTable
from streamrank.core.results import Row
from streamrank.core.tallies import Tallies

TICKS = 1e9
"""Two scores are equal when they round to the same number of 1/TICKS."""

_FEW = 48  # Arrow's fixed cost outweighs its speed on fewer.


class Scan:
    """Some items' scores at one moment. Each query takes O(items), in NumPy and Arrow."""

    def __init__(
        self, scores: Floats, slots: Int32s | None, tallies: Tallies, ids: IdTable
    ) -> None:
        """`scores` are those of `slots`, which rise, or of all items; -inf is off the board."""
        self.scores = scores
        self.ticks = np.rint(scores * TICKS)
        self._slots, self._tallies, self._ids = slots, tallies, ids

    def slots(self, entries: Int64s) -> Slots:
        """Return the items of these entries of `scores`."""
        return entries if self._slots is None else self._slots[entries]

    def page(self, start: int, stop: int) -> list[Row]:
        entries, above = self.leaders(start, stop)
        rising = -self.ticks[entries]
        ranks = (above + 1 + rising.searchsorted(rising)).tolist()
        return self._rows(entries[start - above :], ranks[start - above :])

    def row(self, slot: int) -> Row:
        entry = slot if self._slots is None else self._slots.searchsorted(slot)
        return self._rows(np.array([entry]), [1 + self._count_above(self.ticks[entry])])[0]

    def next_above(self, score: float) -> int | None:
        """Return the last item with a higher score."""
        higher = self.ticks[self.ticks > np.rint(score * TICKS)]
        if not len(higher):
            return None
        return self.slots(self.leaders(len(higher) - 1, len(higher))[0]).item(-1)

    def leaders(self, start: int, stop: int) -> tuple[Int64s, int]:
        """Return the entries in order, up to place `stop`, from the first that ties with `start`.

        Places count from 0. The second result is the place of the first entry.
        """
        stop = min(stop, self._count_above(-np.inf))
        if start >= stop:
            return np.zeros(0, np.int64), start
        best = np.partition(self.ticks, -stop)[-stop:]
        entries, above = (self.ticks >= best[0]).nonzero()[0], 0
        if start:
            lower = self.ticks[entries] <= np.partition(best, -1 - start)[-1 - start]
            entries, above = entries[lower], len(lower) - int(np.count_nonzero(lower))
        return entries[self._first(entries, stop - above)], above

    def _first(self, entries: Int64s, count: int) -> Any:
        """Return the places in `entries` of the first `count`, in order."""
        slots = self.slots(entries)
        keys = [-self.ticks[entries], -self._tallies.surplus(self._tallies.of(slots))]
        if len(entries) <= _FEW:
            names = map(self._ids.name, slots.tolist())
            rows = list(zip(*(key.tolist() for key in keys), names, strict=True))
            return sorted(range(len(rows)), key=rows.__getitem__)[:count]
        table = pa.record_batch([*keys, self._ids.names().to_arrow().take(slots)], list("abc"))
        return pc.select_k_unstable(table, count, [(key, "ascending") for key in "abc"]).to_numpy()

    def _count_above(self, tick: float) -> int:
        return int(np.count_nonzero(self.ticks > tick))

    def _rows(self, entries: Int64s, ranks: list[int]) -> list[Row]:
        slots = self.slots(entries)
        stats = self._tallies.of(slots)
        names = map(self._ids.name, slots.tolist())
        means = stats.sum / np.maximum(stats.n, 1)
        numbers = self.scores[entries], stats.n.astype(np.int64), means
        return list(map(Row, ranks, names, *(column.tolist() for column in numbers)))
