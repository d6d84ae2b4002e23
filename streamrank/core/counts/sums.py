"""Sums over all items and over each category, from which priors are made. They never drift.

Before anything about an item changes, it is *taken out* of the sums, and the next read puts it
back. So a busy item is counted once a read, not once a vote. A term that is no integer, such as an
item's mean, is cut into three that are: taking it out then undoes putting it in, exactly. Sums
of faded tallies are floats, and `fading` watches their error.
"""

from typing import Any

import numpy as np

from streamrank.core.counts.categories import Categories
from streamrank.core.counts.tallies import (
    SPLIT,
    SQUARES_HIGH,
    SQUARES_LOW,
    SUM,
    VOTES,
    WEIGHT,
    WEIGHT_SQUARED,
    Rows,
    Stats,
    Tallies,
    is_faded,
)
from streamrank.core.tables.arrays import Bools, Floats, Int32s, grown, settled
from streamrank.core.tables.index import AHEAD
from streamrank.core.tables.jit import Kernel, helper, prefetch
from streamrank.scale import STEPS

# The columns of a row of sums. It ends with the columns of the tallies, summed.
_ITEMS, _MEANS, _WITHIN, _VOTES_SQUARED, _TYPICAL, _TALLY = 0, 1, 4, 7, 10, 11
_PART = 2.0**32
_NEGLIGIBLE = 1e-6


class Sums:
    """Sums over the items of a group that have a live vote."""

    def __init__(self, row: Rows) -> None:
        self.row = row
        self._values: list[Any] = row.tolist()
        self.items: int = self._values[_ITEMS]
        self.votes: int = self._values[_TALLY + VOTES]
        self._faded = isinstance(self.votes, float)
        if self._faded:
            self.items, self.votes = int(self.items), int(self.votes)
        self.n: float = self._values[WEIGHT] if self._faded else self.votes
        """The votes' weight."""

    @classmethod
    def of(cls, rows: Rows) -> "Sums":
        """Add up rows of tallies, in O(rows)."""
        sums, none = np.zeros((2, _TALLY + rows.shape[1]), rows.dtype), np.zeros(0, np.int32)
        slots = np.arange(len(rows), dtype=np.int32)
        out = np.ones(len(rows), np.bool_)
        _shift.run(
            rows, is_faded(rows), slots, False, out, none, 0, sums[:1], sums[1], none, none, none
        )
        return cls(sums[0])

    @property
    def stats(self) -> Stats:
        """The statistics of all the votes, as if they were one item's."""
        return Stats(self.row[_TALLY:])

    @property
    def pooled_mean(self) -> float:
        return self._values[_TALLY + SUM] / (self.n * STEPS)  # type: ignore[no-any-return]

    @property
    def mean_of_means(self) -> float:
        return self._joined(_MEANS) / (self.items * STEPS)

    @property
    def votes_squared(self) -> float:
        """ΣN²."""
        return self._joined(_VOTES_SQUARED)

    def freedom(self) -> tuple[float, float]:
        """Return the degrees of freedom of the `deviations`.

        With weights w they are Σ(N − Σw²/N) over items, and what is left of N − Σw²/N over all.
        """
        if not (self._faded and self.votes):
            return self.votes - self.items, self.items - 1
        typical, least = self._values[_TYPICAL], _NEGLIGIBLE * self.n
        within, between = self.n - typical, typical - self._values[WEIGHT_SQUARED] / self.n
        return within * (within > least), between * (between > least)

    def deviations(self) -> tuple[float, float]:
        """Return the sums of squared deviations: within items, and between them."""
        total, high, low = (self._values[_TALLY + at] for at in (SUM, SQUARES_HIGH, SQUARES_LOW))
        squares, within = high * 2**SPLIT + low, self._joined(_WITHIN)
        between = (squares * self.n - total * total) / self.n - within
        # Equal ratings must give 0, and not a rounding error.
        noise = (1e-10 if self._faded else 1e-14) * squares
        return within / STEPS**2 * (within > noise), between / STEPS**2 * (between > noise)

    def _joined(self, column: int) -> float:
        high, middle, low = self._values[column : column + 3]
        return (high * 2**64 + middle * 2**32 + low) / _PART  # type: ignore[no-any-return]


class RunningSums:
    """`rows` has a row for all items, and then one for each category, by its number."""

    def __init__(self, tallies: Tallies, categories: Categories) -> None:
        self._tallies, self._categories = tallies, categories
        self.rows: Rows = np.zeros((1, _TALLY + tallies.rows.shape[1]), tallies.rows.dtype)
        self._faded = is_faded(self.rows)
        self._terms = np.zeros_like(self.rows[0])  # Scratch space.
        self._is_out: Bools = np.zeros(0, np.bool_)
        self._out: Int32s = np.zeros(0, np.int32)
        self._count = 0

    @property
    def out(self) -> Int32s:
        return self._out[: self._count]

    def take_out(self, slots: Int32s) -> None:
        """Call this before changing the tallies or the categories of these items. O(1) each."""
        if (items := len(self._tallies)) > len(self._out):
            self._is_out, self._out = grown(self._is_out, items), grown(self._out, items)
        self._count = self._run(slots, leaving=True)

    def put_back(self) -> Int32s:
        """Make `rows` whole, and return the items that were out, each once."""
        slots = self.out
        if len(self._categories.numbers) >= len(self.rows):
            self.rows = grown(self.rows, len(self._categories.numbers) + 1)
        self._run(slots, leaving=False)
        self._count = 0
        return slots

    def scale(self, factor: float, powers: Floats) -> None:
        """Follow faded tallies whose columns were multiplied by these powers of `factor`."""
        if factor != 1:
            self.rows *= factor ** np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 1, *powers])

    def drop_empty(self) -> Bools:
        """Clear the rounding errors of groups with no items, and tell which have any."""
        rated: Bools = self.rows[:, _ITEMS] > 0
        self.rows[~rated] = 0
        return rated

    def add_up_afresh(self) -> None:
        """Take O(items). No item may be out."""
        self.take_out(np.zeros(0, np.int32))
        self.rows[:], self._is_out[: len(self._tallies)] = 0, True
        self._run(np.arange(len(self._tallies), dtype=np.int32), leaving=False)

    def state(self) -> Rows:
        """Copy the rows in use, which even a new catalogue changes. No item may be out."""
        return settled(self.rows[: len(self._categories.numbers) + 1].copy())

    def items(self, category: int) -> int:
        return int(self.rows.item(category, _ITEMS))

    def votes(self, category: int) -> int:
        return int(self.rows.item(category, _TALLY + VOTES))

    def _run(self, slots: Int32s, leaving: bool) -> int:
        return _shift.run(
            self._tallies.rows,
            self._faded,
            slots,
            leaving,
            self._is_out,
            self._out,
            self._count,
            self.rows,
            self._terms,
            *self._categories.table,
        )


@helper
def _cut(value: Any, terms: Rows, column: int, faded: bool) -> None:
    if faded:
        terms[column + 1] = value
        return
    high = np.int64(value / _PART)
    middle = np.int64(value - high * _PART)
    terms[column], terms[column + 1] = high, middle
    terms[column + 2] = np.int64((value - high * _PART - middle) * _PART)


@helper
def _add(sums: Rows, group: Any, terms: Rows, sign: int) -> None:
    for column in range(len(terms)):
        sums[group, column] += sign * terms[column]


@Kernel
def _shift(
    rows: Rows,
    faded: bool,
    slots: Int32s,
    leaving: bool,
    is_out: Bools,
    out: Int32s,
    count: int,
    sums: Rows,
    terms: Rows,
    set_of: Int32s,
    starts: Int32s,
    members: Int32s,
) -> int:
    sign = -1 if leaving else 1
    for at in range(len(slots)):
        if at + AHEAD < len(slots) and is_out[slots[at + AHEAD]] != leaving:
            prefetch(rows, slots[at + AHEAD])
            prefetch(set_of, slots[at + AHEAD])
        slot = slots[at]
        if is_out[slot] == leaving:
            continue
        is_out[slot] = leaving
        if leaving:
            out[count] = slot
            count += 1
        if rows[slot, VOTES] <= 0:
            continue

        votes, total = float(rows[slot, WEIGHT if faded else VOTES]), float(rows[slot, SUM])
        squares = rows[slot, SQUARES_HIGH] * 2.0**SPLIT + rows[slot, SQUARES_LOW]
        terms[_ITEMS], terms[_TYPICAL] = 1, rows[slot, WEIGHT_SQUARED] / votes if faded else 1
        _cut(total / votes, terms, _MEANS, faded)
        _cut(max(squares - total / votes * total, 0.0), terms, _WITHIN, faded)
        _cut(votes * votes, terms, _VOTES_SQUARED, faded)
        for column in range(rows.shape[1]):
            terms[_TALLY + column] = rows[slot, column]
        _add(sums, 0, terms, sign)
        if slot < len(set_of):
            for member in range(starts[set_of[slot]], starts[set_of[slot] + 1]):
                _add(sums, members[member], terms, sign)
    return count
