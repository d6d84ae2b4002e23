"""A stretch of a board as arrays, which are far smaller and quicker to make than rows."""

from typing import NamedTuple

import numpy as np

from streamrank.core.arrays import Floats, Int64s, Slots
from streamrank.core.ids import IdTable
from streamrank.core.results import Row
from streamrank.core.tallies import Stats


class Places(NamedTuple):
    """No later write changes them."""

    ranks: Int64s
    slots: Slots
    scores: Floats
    tallies: Int64s

    def part(self, start: int, stop: int) -> "Places":
        return Places._make(column[start:stop] for column in self)

    def rows(self, ids: IdTable) -> list[Row]:
        stats, names = Stats(self.tallies), map(ids.name, self.slots.tolist())
        numbers = self.scores, stats.n.astype(np.int64), stats.sum / np.maximum(stats.n, 1)
        return list(map(Row, self.ranks.tolist(), names, *(column.tolist() for column in numbers)))
