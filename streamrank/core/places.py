"""A stretch of a board as arrays, which are far smaller and quicker to make than rows."""

from typing import NamedTuple

from streamrank.core.arrays import Floats, Int64s, Slots
from streamrank.core.ids import IdTable
from streamrank.core.results import Row
from streamrank.core.tallies import SUM, VOTES
from streamrank.scale import STEPS


class Places(NamedTuple):
    """No later write changes them."""

    ranks: Int64s
    slots: Slots
    scores: Floats
    tallies: Int64s

    def part(self, start: int, stop: int) -> "Places":
        return Places._make(column[start:stop] for column in self)

    def rows(self, ids: IdTable) -> list[Row]:
        # Most pages are short, and NumPy's fixed costs would outweigh the rows.
        columns = *self[:3], self.tallies[:, VOTES], self.tallies[:, SUM]
        return [
            Row(rank, ids.name(slot), score, votes, total / float(STEPS) / max(votes, 1))
            for rank, slot, score, votes, total in zip(*(c.tolist() for c in columns), strict=True)
        ]
