"""A stretch of a board as arrays, which are far smaller and quicker to make than rows."""

from typing import NamedTuple

from streamrank.core.counts.tallies import SUM, VOTES, WEIGHT, Rows, is_faded
from streamrank.core.results import Row
from streamrank.core.tables.arrays import Floats, Int64s, Slots
from streamrank.core.tables.ids import IdTable
from streamrank.scale import STEPS


class Places(NamedTuple):
    """No later write changes them."""

    ranks: Int64s
    slots: Slots
    scores: Floats
    tallies: Rows

    def part(self, start: int, stop: int) -> "Places":
        return Places._make(column[start:stop] for column in self)

    def rows(self, ids: IdTable) -> list[Row]:
        # Most pages are short, and NumPy's fixed costs would outweigh the rows.
        tallies = self.tallies
        votes = tallies[:, VOTES].tolist()
        weights = tallies[:, WEIGHT].tolist() if is_faded(tallies) else votes
        numbers = self.ranks.tolist(), self.scores.tolist(), tallies[:, SUM].tolist()
        columns = zip(ids.names_of(self.slots), votes, weights, *numbers, strict=True)
        new, steps, rest = tuple.__new__, float(STEPS), (None,) * 4
        return [
            new(Row, (rank, item, score, int(count), total / steps / (n or 1), *rest))
            for item, count, n, rank, score, total in columns
        ]
