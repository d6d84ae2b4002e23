"""Per-item statistics, all in integers so that they never drift."""

from copy import copy
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from streamrank.core.events import Figures
from streamrank.core.ledger.deltas import DELTA, Deltas
from streamrank.core.tables.arrays import Floats, Int32s, Int64s, Slots, grown
from streamrank.core.tables.index import AHEAD
from streamrank.core.tables.jit import Kernel, helper, prefetch
from streamrank.scale import STEPS, Scale

# The columns of an item's row. A sum of squares would overflow one column, so each square is
# split at SPLIT bits and the two parts are summed apart. Any counts per level come last.
VOTES, POSITIVE, SUM, SQUARES_HIGH, SQUARES_LOW, LEVELS = range(6)
SPLIT = 27
WEIGHT, WEIGHT_SQUARED = -2, -1
"""Only where votes fade. Rows are then floats, and all columns but VOTES are weighted."""

Rows = NDArray[Any]

_WHOLE = 10**8
"""One vote in a count per level. A rating between two levels is shared between them."""


def is_faded(rows: Rows) -> bool:
    return rows.dtype.kind == "f"


class Stats:
    """The statistics of some items, as the columns that a method scores.

    Of a single row they are plain numbers, which are much quicker than columns of one.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._columns: Any = rows.T if rows.ndim > 1 else rows.tolist()
        faded = is_faded(rows)
        self.votes: Floats = self._columns[VOTES] if faded else self._columns[VOTES] * 1.0
        self.n: Floats = self._columns[WEIGHT] if faded else self.votes
        self.sum: Floats = self._columns[SUM] / float(STEPS)

    @property
    def k(self) -> Floats:
        """The number of positive votes."""
        return cast(Floats, self._columns[POSITIVE] * 1.0)

    @property
    def squares(self) -> Floats:
        """The sum of the squares of the ratings."""
        high, low = self._columns[SQUARES_HIGH], self._columns[SQUARES_LOW]
        return cast(Floats, (high * 2.0**SPLIT + low) / STEPS**2)

    def worth(self, values: tuple[float, ...] | None) -> tuple[Floats, Floats]:
        """Return the sum and the sum of squares, with each level worth its value if given."""
        if values is None:
            return self.sum, self.squares
        total: Any = 0.0
        squares: Any = 0.0
        for count, value in zip(self._columns[LEVELS : LEVELS + len(values)], values, strict=True):
            part = count / _WHOLE * value
            total, squares = total + part, squares + part * value
        return total, squares


class Tallies:
    """The statistics of every item, by slot. An item's row is contiguous: one vote, one miss."""

    fewest = 1.0
    """The least N of an item that has a vote."""
    cells = 0
    """How many further rows it keeps, until it is cleared."""

    def __init__(self, scale: Scale, positive_above: float, levels: int = 0) -> None:
        """With `levels`, it also counts the votes at each of so many evenly spaced ratings."""
        self.rows: Rows = np.zeros((0, LEVELS + levels), np.int64)
        self.levels = levels
        self._slots = 0
        low, high = round(scale.low * STEPS), round(scale.high * STEPS)
        self._ends = low + high
        gap = (high - low) // (len(scale.levels(levels)) - 1) if levels else 0
        self._rules = round(float(positive_above) * STEPS, 3), low, gap

    def __len__(self) -> int:
        return self._slots

    def restore(self, rows: Int64s) -> None:
        self.rows, self._slots = rows, len(rows)

    def clear(self) -> None:
        self.rows[: self._slots] = 0

    def make_room(self, slots: int) -> None:
        if slots > self._slots:
            self.rows, self._slots = grown(self.rows, slots), slots

    def add(self, deltas: Deltas) -> None:
        """Fold in deltas, in O(1) each."""
        _add.run(self.rows, deltas, *self._rules)

    def rows_of(self, figures: Figures) -> Int64s:
        """Return the rows of items with these totals. What those lack is 0."""
        if figures.levels:
            return figures.counts @ self.single_votes(figures.levels)
        rows, parts = np.zeros((len(figures.counts), self.rows.shape[1]), np.int64), figures.parts
        rows[:, VOTES], rows[:, SUM] = figures.counts[:, 0], np.rint(parts["sum"] * STEPS)
        rows[:, POSITIVE] = parts.get("positive", 0)
        if "squares" in parts:
            squares = np.rint(parts["squares"] * STEPS**2)
            rows[:, SQUARES_HIGH], rows[:, SQUARES_LOW] = np.divmod(squares, 2**SPLIT)
        return rows

    def single_votes(self, ratings: list[float]) -> Rows:
        """Return the row of an item that has one vote, for each of these ratings."""
        rows = np.zeros((len(ratings), self.rows.shape[1]), np.int64)
        votes = [(row, round(rating * STEPS), 1, 0) for row, rating in enumerate(ratings)]
        _add.run(rows, np.array(votes, DELTA), *self._rules)
        return rows

    def copy(self, slots: Int32s) -> "Tallies":
        """Return the tallies of these items alone, in this order. Slot -1 has no votes."""
        part = copy(self)
        part.rows = np.zeros((len(slots), self.rows.shape[1]), self.rows.dtype)
        part._slots = len(slots)
        part.rows[slots >= 0] = self.rows[slots[slots >= 0]]
        return part

    def votes(self, slot: int) -> int:
        return max(int(self.rows.item(slot, VOTES)), 0)

    def of(self, slots: Slots | None) -> Stats:
        """Return the statistics of these items, or of all."""
        return Stats(self.rows[: self._slots] if slots is None else self.rows.take(slots, axis=0))

    def one(self, slot: int) -> Stats:
        return Stats(self.rows[slot])

    def surplus(self, stats: Stats) -> Rows:
        """Return `sum − N × middle of the scale`, in half steps. It orders equal scores."""
        total = 2 * stats.rows[:, SUM]
        if is_faded(total):  # To 9 decimals, as scores are, or rounding errors would decide.
            return cast(Rows, np.rint((total - self._ends * stats.n) * (1e9 / 2 / STEPS)))
        return cast(Rows, total - self._ends * stats.rows[:, VOTES])


@Kernel
def _add(rows: Int64s, deltas: Deltas, threshold: float, lowest: int, gap: int) -> None:
    for at in range(len(deltas)):
        if at + 2 * AHEAD < len(deltas):
            soon = deltas[at + 2 * AHEAD]["item"]
            prefetch(rows, soon)
            prefetch(rows, soon + 1)  # A row may end in the next cache line.
        delta = deltas[at]
        tally(rows, delta["item"], delta, np.int64(delta["sign"]), threshold, lowest, gap)


@helper
def tally(
    rows: Rows, row: Any, delta: Any, weight: Any, threshold: float, lowest: int, gap: int
) -> None:
    """Add one delta to a row. `weight` has its sign."""
    rating = np.int64(delta["rating"])
    rows[row, VOTES] += delta["sign"]
    rows[row, POSITIVE] += weight * (rating > threshold)
    rows[row, SUM] += weight * rating
    rows[row, SQUARES_HIGH] += weight * (rating * rating >> SPLIT)
    rows[row, SQUARES_LOW] += weight * (rating * rating & (1 << SPLIT) - 1)
    if gap:
        level, above = LEVELS + (rating - lowest) // gap, (rating - lowest) % gap * _WHOLE // gap
        rows[row, level] += weight * (_WHOLE - above)
        if above:
            rows[row, level + 1] += weight * above
