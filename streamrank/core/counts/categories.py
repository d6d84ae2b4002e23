"""Which categories each item is in.

Categories are numbered from 1. Items share few *sets* of them, so an item holds only the number of
its set, and set 0 is the empty one. A set from the catalogue overrides one from events.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrank.core.events import NO_TIME, Texts
from streamrank.core.tables.arrays import Bools, Int32s, Int64s, State, grown
from streamrank.core.tables.ids import IdTable
from streamrank.core.tables.index import AHEAD
from streamrank.core.tables.jit import Kernel, expect, prefetch

_NAMED = np.dtype([("set", "i4"), ("partition", "i4"), ("time", "i8")])
_MOST_RECENT = 4096


class Categories:
    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._sets = IdTable()
        self._starts: Int32s = np.zeros(2, np.int32)
        self._members: Int32s = np.zeros(0, np.int32)
        self._named: NDArray[np.void] = np.zeros(0, _NAMED)  # By item, from its latest event.
        self._listed: Int32s = np.zeros(0, np.int32)  # By item, from the catalogue.
        self._set_of: Int32s = np.zeros(0, np.int32)
        self._index: Int64s | None = None  # Sorted `category << 32 | item`, made when read.
        self._recent: Int32s = np.zeros(0, np.int32)  # The items that moved since then.

    @property
    def table(self) -> tuple[Int32s, Int32s, Int32s]:
        """`set_of, starts, members`: set s has the categories `members[starts[s]:starts[s+1]]`."""
        return self._set_of, self._starts, self._members

    def name(self, items: Int32s, texts: Texts, times: Int64s, partitions: Int32s) -> Int32s:
        """Record what events say, in O(1) each. Return the items to `move`."""
        sets, changed = self.sets_of(items, texts), np.empty(len(items), np.int32)
        return changed[: _name.run(self._named, items, sets, times, partitions, changed)]

    def assign(self, items: Int32s, sets: Int32s) -> Int32s:
        """Replace what events said, even with no category. Return the items to `move`."""
        if not self.numbers:
            return items[:0]
        self._make_room(items)
        changed: Int32s = items[self._named["set"][items] != sets]
        self._named["set"][items] = sets
        return changed

    def sets_of(self, items: Int32s, texts: Texts) -> Int32s:
        """Return the set of each text, and make room for the items."""
        self._make_room(items)
        known = self._sets.count
        sets = self._sets.intern(texts) + 1
        self._learn_sets(known)
        sets[self._starts[sets] == self._starts[sets + 1]] = 0  # Such as "|", which names none.
        return sets

    def list(self, items: Int32s, texts: Texts | None) -> Int32s:
        """Replace what the catalogue says, in O(all items). Return the items to `move`."""
        sets = 0 if texts is None else self.sets_of(items, texts)
        old, self._listed = self._listed, np.zeros(len(self._listed), np.int32)
        if texts is not None:
            self._listed[items] = sets
        return np.flatnonzero(old != self._listed).astype(np.int32)

    def move(self, items: Int32s) -> None:
        """Put these items in the categories that were last named or listed for them."""
        listed = self._listed[items]
        self._set_of[items] = np.where(listed, listed, self._named["set"][items])
        if self._index is not None and len(self._recent) + len(items) <= _MOST_RECENT:
            self._recent = np.concatenate([self._recent, items])
        else:
            self._index = None

    def holds(self, category: int, items: Int32s) -> Bools:
        inside = np.zeros(len(items), np.bool_)
        _holds.run(*self.table, category, items, inside)
        return inside

    def items_in(self, category: int) -> Int32s:
        """Return a category's items in order of slot, in about O(their number)."""
        if self._index is None:
            self._index, self._recent = self._all_pairs(), self._recent[:0]
        start, stop = self._index.searchsorted([category << 32, category + 1 << 32])
        items = self._index[start:stop].astype(np.int32)
        expect(len(items))
        if len(joined := self._recent[self.holds(category, self._recent)]):
            items = np.union1d(items, joined)
        return items[self.holds(category, items)]

    def state(self, items: int) -> State:
        named = {name: self._named[name][:items] for name in ("set", "time", "partition")}
        return {"sets": self._sets.state(), "named": named, "listed": self._listed[:items]}

    def restore(self, state: State) -> None:
        self._sets.restore(state["sets"])
        self._learn_sets(0)
        self._listed, self._named = state["listed"], np.zeros(len(state["listed"]), _NAMED)
        for name, column in state["named"].items():
            self._named[name] = column
        self._set_of = np.where(self._listed, self._listed, self._named["set"])

    def _all_pairs(self) -> Int64s:
        items = np.flatnonzero(self._set_of)
        starts = self._starts[self._set_of[items]]
        sizes = self._starts[self._set_of[items] + 1] - starts
        places = np.arange(sizes.sum()) + (starts - (sizes.cumsum() - sizes)).repeat(sizes)
        return np.sort(self._members[places].astype(np.int64) << 32 | items.repeat(sizes))

    def _make_room(self, items: Int32s) -> None:
        if (size := int(items.max(initial=-1)) + 1) > len(self._set_of):
            self._named, self._listed = grown(self._named, size), grown(self._listed, size)
            self._set_of = grown(self._set_of, size)

    def _learn_sets(self, first: int) -> None:
        for slot in range(first, self._sets.count):
            names = filter(None, dict.fromkeys(map(str.strip, self._sets.name(slot).split("|"))))
            members = [self.numbers.setdefault(name, len(self.numbers) + 1) for name in names]
            start = self._starts.item(slot + 1)
            self._starts = grown(self._starts, slot + 3)
            self._starts[slot + 2] = stop = start + len(members)
            self._members = grown(self._members, stop)
            self._members[start:stop] = members


@Kernel
def _name(
    named: Any, items: Int32s, sets: Int32s, times: Int64s, partitions: Int32s, changed: Int32s
) -> int:
    count = 0
    for event in range(len(items)):
        if event + AHEAD < len(items):
            prefetch(named, items[event + AHEAD])
        if items[event] < 0 or not sets[event]:
            continue
        held, moment = named[items[event]], (times[event], partitions[event])
        if not held["set"] or moment >= (held["time"], held["partition"]):
            held["time"], held["partition"] = moment
        elif times[event] != NO_TIME:
            continue
        if held["set"] != sets[event]:
            held["set"], changed[count] = sets[event], items[event]
            count += 1
    return count


@Kernel
def _holds(
    set_of: Int32s, starts: Int32s, members: Int32s, category: int, items: Int32s, inside: Bools
) -> None:
    for at in range(len(items)):
        if items[at] < len(set_of):
            for member in range(starts[set_of[items[at]]], starts[set_of[items[at]] + 1]):
                inside[at] |= members[member] == category
