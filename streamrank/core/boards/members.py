"""The members of each group of tied items, in order of id.

No group has a list, which every vote would have to edit. Instead the sorted ids are cut into
blocks, and each block knows how many members of each group it holds.
"""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from streamrank.core.tables.arrays import Bools, Bytes, Int32s, Int64s, grown
from streamrank.core.tables.ids import IdTable
from streamrank.core.tables.jit import Kernel, helper

BLOCKS = 512
_MOST_COUNTS = 8  # For each id. With very many groups, the blocks are fewer.

_Parts = tuple[Bytes, Int64s, Int32s, Int32s, Int32s, Bools]


class IdOrder:
    """Every slot, in order of id. It is sorted when first read, and new ids are then merged in."""

    def __init__(self, ids: IdTable) -> None:
        self.ids = ids
        self._slots: Int32s = np.zeros(0, np.int32)
        self._count = 0

    def slots(self) -> Int32s:
        known, count = self._count, self.ids.count
        if known < count:
            names = self.ids.names()
            new = pc.sort_indices(names.to_arrow()[known:]).to_numpy().astype(np.int32) + known
            self._slots, self._count = grown(self._slots, count), count
            _merge.run(*names, self._slots, known, new)
        return self._slots[:count]


class Members:
    """`group_of` is each slot's group. A block ends with its fence, and the last one has none."""

    def __init__(self, order: IdOrder, group_of: Int32s, groups: int) -> None:
        slots, self._order = order.slots(), order
        step = max(len(slots) // BLOCKS, groups // _MOST_COUNTS, 1)
        self.outgrown_at = len(slots) + 4 * step
        """With so many ids, one block may have become too long."""
        self._fences = slots[step - 1 :: step].copy()
        self._counts: Int32s = np.zeros((groups, len(self._fences) + 1), np.int32)
        self._wanted: Bools = np.zeros(groups, np.bool_)  # Scratch space.
        _count.run(self._counts, slots, step, group_of)

    def move(self, slots: Int32s, old: Int32s, new: Int32s) -> None:
        """Note that items changed groups, in O(log blocks) each."""
        _move.run(*self._order.ids.names(), self._fences, self._counts, slots, old, new)

    def pick(self, group_of: Int32s, groups: Int64s, skip: int, out: Int32s) -> None:
        """Fill `out` with the members of these groups that come after the first `skip`."""
        _pick.run(self._parts(), group_of, groups, skip, out)

    def before(self, group_of: Int32s, groups: Int64s, slot: int) -> int:
        """Return how many members of these groups have an id before that of `slot`."""
        return _before.run(self._parts(), group_of, groups, slot)

    def _parts(self) -> _Parts:
        order = self._order
        return *order.ids.names(), order.slots(), self._fences, self._counts, self._wanted


@helper
def _bisect(text: Bytes, offsets: Int64s, slots: Int32s, slot: Any) -> Any:
    """Return how many of the sorted `slots` have an id before that of `slot`."""
    low, high, end = 0, len(slots), offsets[slot + 1]
    while low < high:
        middle = (low + high) // 2
        ours, theirs, stop = offsets[slot], offsets[slots[middle]], offsets[slots[middle] + 1]
        while ours < end and theirs < stop and text[ours] == text[theirs]:
            ours, theirs = ours + 1, theirs + 1
        if ours < end and (theirs == stop or text[theirs] < text[ours]):
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _start(text: Bytes, offsets: Int64s, order: Int32s, fences: Int32s, block: Any) -> Any:
    return _bisect(text, offsets, order, fences[block - 1]) + 1 if block else 0


@helper
def _inside(counts: Int32s, block: Any, groups: Int64s) -> Any:
    inside = np.int64(0)
    for group in groups:
        inside += counts[group, block]
    return inside


@helper
def _mark(wanted: Bools, groups: Int64s, value: bool) -> None:
    for group in groups:
        wanted[group] = value


@Kernel
def _merge(text: Bytes, offsets: Int64s, order: Int32s, known: int, new: Int32s) -> None:
    for at in range(len(new) - 1, -1, -1):
        place = _bisect(text, offsets, order[:known], new[at])
        later, shift = order[place:], np.uint64(at + 1)
        for back in range(known - place):
            old = np.uint64(known - place - 1 - back)  # Unsigned, it compiles to a block move.
            later[old + shift] = later[old]
        order[place + at], known = new[at], place


@Kernel
def _count(counts: Int32s, order: Int32s, step: int, group_of: Int32s) -> None:
    for block in range(counts.shape[1]):
        for slot in order[block * step : (block + 1) * step]:
            counts[group_of[slot], block] += 1


@Kernel
def _move(
    text: Bytes,
    offsets: Int64s,
    fences: Int32s,
    counts: Int32s,
    slots: Int32s,
    old: Int32s,
    new: Int32s,
) -> None:
    for at in range(len(slots)):
        if old[at] != new[at]:
            block = _bisect(text, offsets, fences, slots[at])
            counts[old[at], block] -= 1
            counts[new[at], block] += 1


@Kernel
def _pick(parts: _Parts, group_of: Int32s, groups: Int64s, skip: int, out: Int32s) -> None:
    text, offsets, order, fences, counts, wanted = parts
    _mark(wanted, groups, True)
    filled = -skip
    for block in range(counts.shape[1]):
        stop = min(filled + _inside(counts, block, groups), len(out))
        if stop > max(filled, 0):
            at = _start(text, offsets, order, fences, block)
            while filled < stop:
                if wanted[group_of[order[at]]]:
                    out[max(filled, 0)] = order[at]
                    filled += 1
                at += 1
        filled = stop
        if filled == len(out):
            break
    _mark(wanted, groups, False)


@Kernel
def _before(parts: _Parts, group_of: Int32s, groups: Int64s, slot: int) -> int:
    text, offsets, order, fences, counts, wanted = parts
    _mark(wanted, groups, True)
    own, before = _bisect(text, offsets, fences, slot), np.int64(0)
    for block in range(own):
        before += _inside(counts, block, groups)
    for other in order[_start(text, offsets, order, fences, own) :]:
        if other == slot:
            break
        before += np.int64(wanted[group_of[other]])
    _mark(wanted, groups, False)
    return int(before)
