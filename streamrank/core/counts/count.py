"""Some votes added up: per item, and over all items. Any number of boards can read it."""

import numpy as np

from streamrank.core.counts.categories import Categories
from streamrank.core.counts.sums import RunningSums
from streamrank.core.counts.tallies import Tallies
from streamrank.core.ledger.deltas import Deltas
from streamrank.core.tables.arrays import Int32s


class Count:
    """After a write, call `settle` before reading."""

    def __init__(self, tallies: Tallies, categories: Categories) -> None:
        self.tallies, self.sums = tallies, RunningSums(tallies, categories)
        self.changes = Journal()
        self.writes = 0
        """Rises with every change that a read could see."""
        self.as_of: str | None = None
        self.since: str | None = None
        """If not all votes count alike: the time on the clock, and the start of any window."""
        self._settled = 0

    def add(self, deltas: Deltas) -> None:
        self.touch(deltas["item"].copy())
        self.tallies.add(deltas)

    def touch(self, items: Int32s) -> None:
        """Call this before anything about these items changes."""
        self.writes += 1
        self.sums.take_out(items)

    def set_time(self, now: int) -> None:
        self.writes += 1

    def clear(self) -> None:
        self.settle()
        self.writes += 1
        self.tallies.clear()
        self.sums.rows[:] = 0
        self.changes.skip()

    def settle(self) -> None:
        """Bring the sums and the journal up to date, in O(items changed)."""
        if self._settled != self.writes:
            self._settled = self.writes
            self.changes.note(self._put_back(), len(self.tallies))

    def _put_back(self) -> Int32s:
        return self.sums.put_back()


class Journal:
    """The items that changed lately, in order. A write costs the same however many boards read."""

    def __init__(self) -> None:
        self.position = 0
        self._start = 0
        self._slots: Int32s = np.zeros(0, np.int32)

    def note(self, slots: Int32s, items: int) -> None:
        filled = self.position - self._start
        if filled + len(slots) > len(self._slots):
            self._slots = np.empty(max(len(slots), 8192, items // 2), np.int32)
            self._start, filled = self.position, 0
        self._slots[filled : filled + len(slots)] = slots
        self.position += len(slots)

    def skip(self) -> None:
        """Note that every item has changed."""
        self._start = self.position = self.position + 1

    def since(self, position: int) -> Int32s | None:
        """Return the items changed since `position`, or None if that is too long ago."""
        if position < self._start:
            return None
        return self._slots[position - self._start : self.position - self._start]
