"""Tallies in which a vote's weight halves with each half-life.

One float per sum would not do: over years, weights differ by more than its whole range, and
retracting a fresh vote would leave only rounding error of the old ones. So time is cut into
*eras* of a few half-lives, and a *cell* adds up one item's votes of one era, weighed from the
era's start. An item's row is gathered from its cells, under the present time.
"""

import math

import numpy as np

from streamrank.core.counts.categories import Categories
from streamrank.core.counts.count import Count
from streamrank.core.counts.tallies import VOTES, WEIGHT, WEIGHT_SQUARED, Tallies, tally
from streamrank.core.ledger.deltas import Deltas
from streamrank.core.tables.arrays import Floats, Int32s, Int64s, grown
from streamrank.core.tables.index import AHEAD
from streamrank.core.tables.jit import Kernel, expect, prefetch
from streamrank.core.tables.keys import KeyTable
from streamrank.scale import Scale

_ERA = 8
_FAINTEST = -200
"""In half-lives: how far the newest era fades, and an item beside it. Nothing underflows."""

_CANCELLED = 1e-4  # A sum that has fallen to this share of its peak is added up afresh.


class FadedTallies(Tallies):
    """Rows of floats, which end with the sum of the weights and that of their squares."""

    fewest = 2.0 ** (2 * _FAINTEST)

    def __init__(self, scale: Scale, positive_above: float, levels: int, half_life: int) -> None:
        super().__init__(scale, positive_above, levels)
        self.rows = np.zeros((0, self.rows.shape[1] + 2))
        self.powers: Floats = np.array([0.0, *[1] * (self.rows.shape[1] - 2), 2])
        """How each column scales when all weights do."""
        self._half_life = half_life
        self.clear()

    def clear(self) -> None:
        super().clear()
        self._keys = KeyTable()  # Of cells: `era << 32 | item`.
        self._cells: Floats = np.zeros((0, self.rows.shape[1]))
        self._last: Int32s = np.zeros(0, np.int32)  # By item, its last cell + 1.
        self._previous: Int32s = np.zeros(0, np.int32)  # By cell, likewise.
        self._newest = self._in_newest = 0  # The latest era with a vote, and how many it has.
        self._factor, self.cells = 1.0, 0

    def add(self, deltas: Deltas) -> None:
        """Fold deltas into cells, in O(1) each. Rows do not change until they are gathered."""
        eras, known = deltas["time"] // (_ERA * self._half_life), self.cells
        cells, self.cells = self._keys.intern(eras << 32 | deltas["item"]), self._keys.count
        self._cells = grown(self._cells, self.cells)
        self._previous = grown(self._previous, self.cells)
        self._last = grown(self._last, len(self))
        held = self._cells, self._last, self._previous, known
        _add.run(*held, cells, deltas, self._half_life, *self._rules)
        if self._in_newest and eras.max(initial=self._newest) == self._newest:
            self._in_newest += int(deltas["sign"][eras == self._newest].sum())
        elif len(deltas):
            self._in_newest = 0

    def gather(self, slots: Int32s) -> None:
        self._last = grown(self._last, len(self))
        held = self._cells, self._keys.keys, self._last, self._previous
        _gather.run(self.rows, slots, *held, self._newest, self._factor)

    def age(self, now: int) -> float | None:
        """Bring all rows to a time, and return any one factor that scaled them all."""
        if lost := not self._in_newest:
            eras, votes = self._keys.keys[: self._keys.count] >> 32, self._cells[:, VOTES]
            votes = votes[: len(eras)]
            self._newest = int(eras[votes > 0].max()) if votes.any() else 0
            self._in_newest = int(votes[eras == self._newest].sum())
        half_lives = (self._newest * _ERA * self._half_life - now) / self._half_life
        before, self._factor = self._factor, math.exp2(min(max(half_lives, _FAINTEST), 0))
        if lost:
            expect(len(self))
            self.gather(np.arange(len(self), dtype=np.int32))
            return None
        if self._factor != before:
            expect(len(self))
            _scale.run(self.rows[: len(self)], (self._factor / before) ** self.powers)
        return self._factor / before

    def single_votes(self, ratings: list[float]) -> Floats:
        rows = super().single_votes(ratings).astype(np.float64)
        rows[:, WEIGHT:] = 1
        return rows


class FadedCount(Count):
    """Its sums are floats, so taking an item out leaves a rounding error."""

    tallies: FadedTallies

    def __init__(self, tallies: FadedTallies, categories: Categories) -> None:
        super().__init__(tallies, categories)
        self._now = 0
        self._peaks: Floats = np.zeros(0)

    def set_time(self, now: int) -> None:
        super().set_time(now)
        self._now = now

    def _put_back(self) -> Int32s:
        factor = self.tallies.age(self._now)
        if factor != 1:
            self.changes.skip()
        if factor is not None:
            self.sums.scale(factor, self.tallies.powers)
            self.tallies.gather(self.sums.out)
        slots, rated = self.sums.put_back(), self.sums.drop_empty()
        peaks = grown(self._peaks, len(rated))[: len(rated)] * (factor or 0) * rated
        if factor is None or (self.sums.rows[:, WEIGHT] < _CANCELLED * peaks).any():
            self.sums.add_up_afresh()
            slots, peaks = slots[:0], peaks * 0
            self.changes.skip()
        self._peaks = np.maximum(peaks, self.sums.rows[:, WEIGHT])
        return slots


@Kernel
def _add(
    cells: Floats,
    last: Int32s,
    previous: Int32s,
    known: int,
    places: Int32s,
    deltas: Deltas,
    half_life: int,
    threshold: float,
    lowest: int,
    gap: int,
) -> None:
    for at in range(len(deltas)):
        if at + 2 * AHEAD < len(deltas):
            prefetch(cells, places[at + 2 * AHEAD])
            prefetch(cells, places[at + 2 * AHEAD] + 1)
        delta, cell = deltas[at], places[at]
        if cell == known:  # New cells come in order.
            known += 1
            previous[cell], last[delta["item"]] = last[delta["item"]], known
        weight = np.exp2(delta["time"] % (_ERA * half_life) / half_life)
        tally(cells, cell, delta, delta["sign"] * weight, threshold, lowest, gap)
        cells[cell, WEIGHT] += delta["sign"] * weight
        cells[cell, WEIGHT_SQUARED] += delta["sign"] * weight * weight
    # Clear the rounding errors of empty cells. Not sooner: a vote may follow its own undoing.
    for at in range(len(deltas)):
        if deltas[at]["sign"] < 0 and not cells[places[at], VOTES]:
            for column in range(cells.shape[1]):
                cells[places[at], column] = 0


@Kernel
def _scale(rows: Floats, factors: Floats) -> None:
    for item in range(len(rows)):
        for column in range(len(factors)):
            rows[item, column] *= factors[column]


@Kernel
def _gather(
    rows: Floats,
    slots: Int32s,
    cells: Floats,
    keys: Int64s,
    last: Int32s,
    previous: Int32s,
    newest: int,
    factor: float,
) -> None:
    for at, item in enumerate(slots):
        if at + 2 * AHEAD < len(slots):
            prefetch(last, slots[at + 2 * AHEAD])
            soon = slots[at + AHEAD]
            prefetch(rows, soon)
            prefetch(rows, soon + 1)
            prefetch(cells, last[soon] - 1)
            prefetch(cells, last[soon])
            prefetch(keys, last[soon] - 1)
            prefetch(previous, last[soon] - 1)
        latest, cell = np.int64(-(2**40)), last[item] - 1
        while cell >= 0:
            if cells[cell, VOTES]:
                latest = max(latest, keys[cell] >> 32)
            cell = previous[cell] - 1
        for column in range(rows.shape[1]):
            rows[item, column] = 0
        own, cell = max(_ERA * (latest - newest), _FAINTEST), last[item] - 1
        while cell >= 0:
            if cells[cell, VOTES]:
                weight = factor * np.exp2(float(own + _ERA * ((keys[cell] >> 32) - latest)))
                rows[item, VOTES] += cells[cell, VOTES]
                for column in range(VOTES + 1, rows.shape[1] - 1):
                    rows[item, column] += cells[cell, column] * weight
                rows[item, WEIGHT_SQUARED] += cells[cell, WEIGHT_SQUARED] * weight * weight
            cell = previous[cell] - 1
