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
        numbers = self.ranks, self.scores, self.tallies[:, VOTES], self.tallies[:, SUM]
        columns = ids.names_of(self.slots), *(column.tolist() for column in numbers)
        new, steps = tuple.__new__, float(STEPS)
        return [
            new(Row, (rank, item, score, votes, total / steps / max(votes, 1), None, None, None))
            for item, rank, score, votes, total in zip(*columns, strict=True)
        ]
