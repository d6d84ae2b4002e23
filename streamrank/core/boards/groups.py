"""The order of a large board, found by scoring one item of each group.

A group is the items with the same inputs to their scores and the same surplus. They tie under every
prior, and with ratings in stars there are far fewer groups than items. Group 0 is the items that
are off the board, and its size is kept at 0.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from streamrank.core.boards.members import IdOrder, Members
from streamrank.core.boards.places import Places
from streamrank.core.boards.scan import TICKS
from streamrank.core.counts.count import Count
from streamrank.core.counts.tallies import Stats
from streamrank.core.events import Texts
from streamrank.core.results import Prior
from streamrank.core.scoring.methods import Method
from streamrank.core.tables import jit
from streamrank.core.tables.arrays import Bools, Floats, Int32s, Int64s, grown
from streamrank.core.tables.ids import IdTable

BINS = 16_384
SPARE = 64
"""A vote often makes a new group, so there is room for this many more, and for a quarter more."""

_CHUNK = 16_384  # Small enough to stay in the processor's cache, and to give up early.


class Groups:
    """Answers as a `Scan` does, in O(groups), once it has caught up and been scored."""

    def __init__(
        self, count: Count, method: Method, off: Callable[[Int32s, Stats], Bools], order: IdOrder
    ) -> None:
        """`off` tells which items are not on the board."""
        self.ranked = 0
        self._count, self._method, self._off, self._order = count, method, off, order
        self._position = -1  # In the count's journal.
        self._keys = IdTable()
        self._group_of: Int32s = np.zeros(0, np.int32)
        self._sizes: Int32s = np.zeros(1, np.int32)
        self._stats = Stats(np.ones((1, count.tallies.rows.shape[1]), np.int64))
        self._members: Members | None = None
        self._prior: Prior | None = None
        self._scores: Floats = np.zeros(0)
        self._ticks: Floats = np.zeros(0)
        self._bins: Int32s | None = None  # For each bin of scores, the items and groups above it.
        self._by_bin: Int32s = np.zeros(0, np.int32)

    def catch_up(self, most: int) -> bool:
        """Regroup the items that changed. Give up, for good, at more than `most` groups."""
        items, changes, room = self._order.ids.count, self._count.changes, len(self._sizes)
        self._group_of = grown(self._group_of, items)
        if self._members and items > self._members.outgrown_at:
            self._members = None
        if self._position == changes.position:
            return True
        slots, self._position = changes.since(self._position), changes.position
        if slots is None:
            slots = np.arange(items, dtype=np.int32)
        jit.expect(len(slots))
        for start in range(0, len(slots), _CHUNK):
            self._regroup(slots[start : start + _CHUNK])
            if self._keys.count > most:
                return False
        if len(self._sizes) > room:
            self._drop_empty_groups()
        return True

    def score(self, prior: Prior) -> None:
        if prior != self._prior:
            self._prior, self._scores = prior, self._method.score(self._stats, prior)
            self._ticks, self._bins = np.rint(self._scores * TICKS), None

    def rank(self, slot: int) -> tuple[int, float]:
        group = self._group_of.item(slot)
        above = _count_above.run(self._ticks, self._sizes, self._ticks.item(group))
        return 1 + above, self._scores.item(group)

    def place(self, slot: int) -> int:
        group = self._group_of.item(slot)
        (tied,) = (self._ticks == self._ticks[group]).nonzero()
        runs = self._runs(tied[self._sizes[tied] > 0], self.rank(slot)[0] - 1)
        start, groups = next((start, groups) for _, start, _, groups in runs if group in groups)
        return start + self._listed().before(self._group_of, np.array(groups), slot)

    def places(self, start: int, stop: int) -> Places:
        size = max(min(stop, self.ranked) - start, 0)
        ranks, slots = np.empty(size, np.int64), np.empty(size, np.int32)
        if size:
            members, (near, above) = self._listed(), self._near(start, stop)
            for rank, first, end, groups in self._runs(near, above - start):
                if end > 0 and first < size:
                    part = slice(max(first, 0), end)
                    ranks[part] = rank + start
                    members.pick(self._group_of, np.array(groups), max(-first, 0), slots[part])
        scores = self._scores[self._group_of[slots]]
        return Places(ranks, slots, scores, self._count.tallies.rows.take(slots, axis=0))

    def _near(self, start: int, stop: int) -> tuple[Int64s, int]:
        """Return the groups at or close to these places, and how many items are above them."""
        if self._bins is None:
            ticks, sizes = self._ticks, self._sizes
            bin_of, self._by_bin = np.empty((2, len(sizes)), np.int32)
            self._bins = np.zeros((2, BINS + 1), np.int32)
            _bin.run(ticks, sizes, ticks.min(), ticks.max(), bin_of, self._bins, self._by_bin)
        items, groups = self._bins
        # Given a Python integer, NumPy would widen the whole array.
        after, end = items.searchsorted(np.array([start + 1, min(stop, self.ranked)], np.int32))
        return self._by_bin[groups[after - 1] : groups[end]].astype(np.int64), items.item(after - 1)

    def _runs(self, groups: Int64s, place: int) -> Iterator[tuple[int, int, int, list[int]]]:
        """Order the groups that follow `place`, into runs within which only ids decide.

        Yield each run's rank, its first place, the place after its last, and its groups.
        """
        surplus = self._count.tallies.surplus(Stats(self._stats.rows.take(groups, axis=0)))
        columns = self._ticks[groups], self._method.sign * surplus, self._sizes[groups], groups
        entries = sorted(zip(*(column.tolist() for column in columns), strict=True), reverse=True)
        rank, first, run = place + 1, place, []
        for (tick, surplus, size, group), following in pairwise([*entries, (None, None)]):
            run.append(group)
            place += size
            if following[:2] != (tick, surplus):
                yield rank, first, place, run
                rank, first, run = rank if following[0] == tick else place + 1, place, []

    def _listed(self) -> Members:
        self._members = self._members or Members(self._order, self._group_of, len(self._sizes))
        return self._members

    def _regroup(self, slots: Int32s) -> None:
        stats, known, self._bins = self._count.tallies.of(slots), self._keys.count, None
        if (off := self._off(slots, stats)).any():
            stats = Stats(stats.rows[~off])
        groups = self._numbers(stats)
        if self._keys.count >= len(self._sizes):
            self._resize(self._stats.rows, self._sizes, self._keys.count + 1)
        if self._keys.count > known:
            self._prior, own = None, self._stats
            own.rows[groups], own.n[groups], own.sum[groups] = stats.rows, stats.n, stats.sum
        old, new = np.zeros((2, len(slots)), np.int32)
        new[~off] = groups
        self.ranked += _move.run(self._group_of, self._sizes, slots, old, new)
        if self._members:
            self._members.move(slots, old, new)

    def _numbers(self, stats: Stats) -> Int32s:
        """Return the group of each of these, adding the new ones."""
        columns = *self._method.inputs(stats), self._count.tallies.surplus(stats)
        keys = np.array(columns, np.float64).T.copy()
        offsets = np.arange(0, keys.nbytes + 1, 8 * len(columns))
        return self._keys.intern(Texts(keys.ravel().view(np.uint8), offsets)) + 1

    def _drop_empty_groups(self) -> None:
        kept = self._sizes > 0
        kept[0] = True
        rows, self._keys = self._stats.rows[kept], IdTable()
        self._numbers(Stats(rows[1:]))
        rows[0] = rows[-1]  # Like the spare rows, it then scores within the range of the others.
        self._resize(rows, self._sizes[kept], len(rows) * 5 // 4 + SPARE)
        in_use = self._group_of[: self._order.ids.count]
        in_use[:] = (kept.cumsum(dtype=np.int32) - 1).take(in_use)

    def _resize(self, rows: Int64s, sizes: Int32s, room: int) -> None:
        spare = room - len(sizes)
        self._stats = Stats(np.pad(rows, [(0, spare), (0, 0)], "edge"))
        self._sizes = np.pad(sizes, (0, spare))
        self._members = self._prior = None


@jit.Kernel
def _move(group_of: Int32s, sizes: Int32s, slots: Int32s, old: Int32s, new: Int32s) -> int:
    """Move items to `new` groups, noting the `old`. Return how many more are on the board."""
    for at in range(len(slots)):
        old[at], group_of[slots[at]] = group_of[slots[at]], new[at]
        sizes[old[at]] -= 1
        sizes[new[at]] += 1
    joined, sizes[0] = -int(sizes[0]), 0
    return joined


@jit.Kernel
def _count_above(ticks: Floats, sizes: Int32s, tick: float) -> int:
    count = np.int64(0)
    for group in range(len(ticks)):
        count += sizes[group] * (ticks[group] > tick)
    return int(count)


@jit.Kernel
def _bin(
    ticks: Floats,
    sizes: Int32s,
    low: float,
    high: float,
    bin_of: Int32s,
    bins: Int32s,
    by_bin: Int32s,
) -> None:
    """List the groups by bin of score, which is much cheaper than sorting them."""
    items, groups, last = bins[0], bins[1], bins.shape[1] - 2
    scale = last / (high - low + 1)
    for group in range(len(ticks)):
        bin_of[group] = min(max(int((high - ticks[group]) * scale), 0), last)
    for group in range(len(ticks)):
        items[bin_of[group] + 1] += sizes[group]
        groups[bin_of[group]] += sizes[group] > 0
    for at in range(last + 1):
        items[at + 1] += items[at]
        groups[at + 1] += groups[at]
    for group in range(len(ticks)):
        if sizes[group]:
            groups[bin_of[group]] -= 1  # From the end of its bin, back to the start.
            by_bin[groups[bin_of[group]]] = group
