"""Text ids to dense slots, numbered from 0 in order of first sight."""

import secrets
from typing import Any

import numpy as np

from streamrank.core.events import Texts
from streamrank.core.tables import index as hashing
from streamrank.core.tables.arrays import (
    Bytes,
    Int32s,
    Int64s,
    Slots,
    State,
    UInt32s,
    grown,
    settled,
)
from streamrank.core.tables.index import AHEAD, claim, home, mix, probe
from streamrank.core.tables.jit import Kernel, expect, helper, prefetch, word

_BLANK = 0xFF  # No UTF-8 text has this byte.


class IdTable:
    """Gives each distinct id a slot, in O(length of the id).

    >>> table = IdTable()
    >>> table.intern(Texts.of([b"b", b"a", b"", b"b"])).tolist(), table.name(1)
    ([0, 1, -1, 0], 'a')
    """

    def __init__(self) -> None:
        self.count = 0
        self._data: Bytes = np.zeros(8, np.uint8)
        self._offsets: Int64s = np.zeros(1, np.int64)
        self._index: UInt32s = np.zeros(1, np.uint32)
        self._room = 0
        self._hashes: UInt32s = np.zeros(0, np.uint32)  # Scratch space.
        self._seed = secrets.randbits(63)  # Voters choose ids, so they must not know the hash.
        self._lent = False  # To a State.

    def intern(self, ids: Texts) -> Int32s:
        """Return the slot of each id, adding the new ones. An absent id gets -1."""
        self.make_room(len(ids.offsets) - 1)
        if (size := self._offsets.item(self.count) + len(ids.data)) > len(self._data):
            self._data = grown(self._data, size)
        return self._look_up(ids, add=True)

    def find(self, text: bytes) -> int:
        """Return the slot of one id, or -1."""
        return int(self.find_all(Texts.of([text]))[0])

    def find_all(self, ids: Texts) -> Int32s:
        self.make_room(0)
        return self._look_up(ids, add=False)

    @property
    def is_indexed(self) -> bool:
        return self._room > 0

    def make_room(self, more: int) -> None:
        """Have the index hold every id, with room for `more`."""
        if self.count + more > self._room:
            expect(0 if self._room else self.count)
            hashes = np.empty(self.count, np.uint32)
            _hash_all.run(self._data, self._offsets, self._seed, hashes)
            self._index = hashing.build(hashes, self.count + more)
            self._room = hashing.room(self._index)
            self._offsets = grown(self._offsets, self._room + 1)

    def blank(self, slot: int) -> None:
        """Overwrite an id. If it comes again, it gets a new slot."""
        if self._lent:
            self._data, self._lent = self._data.copy(), False
        self._data[self._offsets[slot] : self._offsets[slot + 1]] = _BLANK

    def state(self) -> State:
        """The index is left out, so that no stored state depends on a hash."""
        offsets, self._lent = self._offsets[: self.count + 1], True
        return {"text": settled(self._data[: offsets[-1]]), "offsets": settled(offsets)}

    def restore(self, state: State) -> None:
        self._data, self._offsets = state["text"], state["offsets"]
        self.count = len(self._offsets) - 1

    def name(self, slot: int) -> str:
        return (
            self._data[self._offsets.item(slot) : self._offsets.item(slot + 1)].tobytes().decode()
        )

    def names_of(self, slots: Slots) -> list[str]:
        """As `name` for each, but the reads from memory overlap."""
        starts, ends, data = (
            self._offsets.take(slots),
            self._offsets[1:].take(slots),
            self._data.data,
        )
        return [
            str(data[a:b], "utf-8") for a, b in zip(starts.tolist(), ends.tolist(), strict=True)
        ]

    def names(self) -> Texts:
        """Return a view of every id, by slot."""
        return Texts(self._data, self._offsets[: self.count + 1])

    def _look_up(self, ids: Texts, add: bool) -> Int32s:
        slots = np.empty(len(ids.offsets) - 1, np.int32)
        if len(slots) > len(self._hashes):
            self._hashes = grown(self._hashes, len(slots))
        table = self._index, self._data, self._offsets, self.count, self._seed
        self.count = _look_up.run(*table, ids.data, ids.offsets, self._hashes, add, slots)
        return slots


@helper
def _hash(data: Bytes, start: Any, stop: Any, seed: int) -> Any:
    state = seed ^ (stop - start)
    while start < stop:
        state = mix(state ^ word(data, start, stop))
        start += 8
    return state & 0xFFFFFFFF


@Kernel
def _hash_all(data: Bytes, offsets: Int64s, seed: int, hashes: UInt32s) -> None:
    for row in range(len(hashes)):
        start, stop = offsets[row], offsets[row + 1]
        blank = start < stop and data[start] == _BLANK and data[stop - 1] == _BLANK
        hashes[row] = _hash(data, start, stop, seed ^ row * blank)  # Or blanks would all collide.


@helper
def _holds(known: Bytes, bounds: Int64s, slot: Any, data: Bytes, start: Any, stop: Any) -> bool:
    """Tell whether the id in `slot` is `data[start:stop]`."""
    shift = bounds[slot] - start
    if bounds[slot + 1] != stop + shift:
        return False
    while start < stop and word(data, start, stop) == word(known, start + shift, stop + shift):
        start += 8
    return start >= stop  # type: ignore[no-any-return]


@Kernel
def _look_up(
    index: UInt32s,
    known: Bytes,
    bounds: Int64s,
    count: int,
    seed: int,
    data: Bytes,
    offsets: Int64s,
    hashes: UInt32s,
    add: bool,
    slots: Int32s,
) -> int:
    # A lookup reads three far-apart places, each found from the one before, so each read is
    # started some rows early. Until a row's turn, `slots` holds its likely slot.
    rows = len(slots)
    for row in range(-3 * AHEAD, rows):
        far, nearer, near = row + 3 * AHEAD, row + 2 * AHEAD, row + AHEAD
        if far < rows:
            hashes[far] = _hash(data, offsets[far], offsets[far + 1], seed)
            prefetch(index, home(index, hashes[far]))
        if 0 <= nearer < rows:
            slots[nearer] = probe(index, hashes[nearer], home(index, hashes[nearer]))[1]
            prefetch(bounds, slots[nearer])
        if 0 <= near < rows:
            prefetch(known, bounds[max(slots[near], 0)])
        if row < 0:
            continue

        start, stop, hashed = offsets[row], offsets[row + 1], hashes[row]
        if slots[row] >= 0 and _holds(known, bounds, slots[row], data, start, stop):
            continue
        position, slot = probe(index, hashed, home(index, hashed))
        while slot >= 0 and not _holds(known, bounds, slot, data, start, stop):
            position, slot = probe(index, hashed, position + 1)
        if slot < 0 and add and start < stop:
            slot = count
            count += 1
            claim(index, hashed, position, slot)
            end = bounds[slot]
            for byte in range(stop - start):
                known[end + byte] = data[start + byte]
            bounds[count] = end + stop - start
        slots[row] = slot
    return count
