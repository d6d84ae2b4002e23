"""The order of a board, found by scoring every item on it.

Higher score first, compared at 9 decimals; then higher surplus; then item id by code point.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamrank.core.boards.places import Places
from streamrank.core.counts.tallies import Tallies
from streamrank.core.tables.arrays import Floats, Int32s, Int64s, Slots
from streamrank.core.tables.ids import IdTable

TICKS = 1e9
"""Two scores are equal when they round to the same number of 1/TICKS."""

_FEW = 48  # Arrow's fixed cost outweighs its speed on fewer.


class Scan:
    """Some items' scores at one moment. Each query takes O(items), in NumPy and Arrow."""

    def __init__(
        self, scores: Floats, slots: Int32s | None, tallies: Tallies, ids: IdTable, sign: int = 1
    ) -> None:
        """`scores` are those of `slots`, which rise, or of all items; -inf is off the board.

        `sign` is that of the method.
        """
        self.scores = scores
        self.ticks = np.rint(scores * TICKS)
        self._slots, self._tallies, self._ids, self._sign = slots, tallies, ids, sign
        self.ranked = self._count_above(-np.inf)

    def slots(self, entries: Int64s) -> Slots:
        """Return the items of these entries of `scores`."""
        return entries if self._slots is None else self._slots[entries]

    def places(self, start: int, stop: int) -> Places:
        entries, above = self.leaders(start, stop)
        rising, slots = -self.ticks[entries], self.slots(entries)
        ranks, tallies = above + 1 + rising.searchsorted(rising), self._tallies.rows[slots]
        return Places(ranks, slots, self.scores[entries], tallies).part(start - above, len(slots))

    def rank(self, slot: int) -> tuple[int, float]:
        """Return the rank and the score of an item that is on the board."""
        entry = self._entry(slot)
        return 1 + self._count_above(self.ticks[entry]), self.scores.item(entry)

    def place(self, slot: int) -> int:
        """Return how many items are listed before one that is on the board."""
        tick = self.ticks[self._entry(slot)]
        tied = self.slots(np.flatnonzero(self.ticks == tick))
        lead = self._surplus(tied) - self._surplus(np.array([slot]))
        names = self._ids.names().to_arrow()
        earlier = pc.less(names.take(tied[lead == 0]), names[slot]).true_count
        return int(self._count_above(tick) + np.count_nonzero(lead > 0) + earlier)

    def leaders(self, start: int, stop: int) -> tuple[Int64s, int]:
        """Return the entries in order, up to place `stop`, from the first that ties with `start`.

        Places count from 0. The second result is the place of the first entry.
        """
        stop = min(stop, self.ranked)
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
        keys = [-self.ticks[entries], -self._surplus(slots)]
        if len(entries) <= _FEW:
            names = map(self._ids.name, slots.tolist())
            rows = list(zip(*(key.tolist() for key in keys), names, strict=True))
            return sorted(range(len(rows)), key=rows.__getitem__)[:count]
        table = pa.record_batch([*keys, self._ids.names().to_arrow().take(slots)], list("abc"))
        return pc.select_k_unstable(table, count, [(key, "ascending") for key in "abc"]).to_numpy()

    def _count_above(self, tick: float) -> int:
        return int(np.count_nonzero(self.ticks > tick))

    def _entry(self, slot: int) -> int:
        return slot if self._slots is None else int(self._slots.searchsorted(slot))

    def _surplus(self, slots: Slots) -> Int64s:
        return self._sign * self._tallies.surplus(self._tallies.of(slots))
