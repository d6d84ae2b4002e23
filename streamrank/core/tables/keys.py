"""Integer keys to dense slots, numbered from 0 in order of first sight."""

import secrets
from typing import Any

import numpy as np

from streamrank.core.tables import index as hashing
from streamrank.core.tables.arrays import Int32s, Int64s, UInt32s, grown, settled
from streamrank.core.tables.index import AHEAD, claim, home, mix, probe
from streamrank.core.tables.jit import Kernel, expect, helper, prefetch

NO_KEY = -1


class KeyTable:
    """Gives each distinct 64-bit key a slot, in O(1).

    >>> KeyTable().intern(np.array([7, -5, NO_KEY, 7])).tolist()
    [0, 1, -1, 0]
    """

    def __init__(self) -> None:
        self.count = 0
        self.keys: Int64s = np.zeros(0, np.int64)
        self._index: UInt32s = np.zeros(1, np.uint32)
        self._room = 0
        self._seed = secrets.randbits(63)
        self._lent = False  # To a State.

    def intern(self, keys: Int64s) -> Int32s:
        """Return the slot of each key, adding the new ones. NO_KEY gets -1."""
        self.make_room(len(keys))
        slots = np.empty(len(keys), np.int32)
        self.count = _intern.run(self._index, self.keys, self.count, self._seed, keys, slots)
        return slots

    def overwrite(self, slots: Int64s, keys: Int64s) -> None:
        """Put keys that are never looked up in place of others, which are then unknown."""
        if self._lent:
            self.keys, self._lent = grown(self.keys[: self.count].copy(), len(self.keys)), False
        self.keys[slots] = keys

    def state(self) -> Int64s:
        self._lent = True
        return settled(self.keys[: self.count])

    def make_room(self, more: int) -> None:
        """Have the index hold every key, with room for `more`."""
        if self.count + more > self._room:
            expect(0 if self._room else self.count)
            hashes = np.empty(self.count, np.uint32)
            _hash_all.run(self.keys, self._seed, hashes)
            self._index = hashing.build(hashes, self.count + more)
            self._room = hashing.room(self._index)
            self.keys = grown(self.keys, self._room)


@helper
def _hash(key: Any, seed: int) -> Any:
    return mix(key ^ seed) & 0xFFFFFFFF


@Kernel
def _hash_all(keys: Int64s, seed: int, hashes: UInt32s) -> None:
    for row in range(len(hashes)):
        hashes[row] = _hash(keys[row], seed)


@Kernel
def _intern(
    index: UInt32s, known: Int64s, count: int, seed: int, keys: Int64s, slots: Int32s
) -> int:
    for row in range(len(keys)):
        if row + 2 * AHEAD < len(keys):
            prefetch(index, home(index, _hash(keys[row + 2 * AHEAD], seed)))
        key = keys[row]
        if key == NO_KEY:
            slots[row] = -1
            continue
        hashed = _hash(key, seed)
        position, slot = probe(index, hashed, home(index, hashed))
        while slot >= 0 and known[slot] != key:
            position, slot = probe(index, hashed, position + 1)
        if slot < 0:
            slot = count
            count += 1
            claim(index, hashed, position, slot)
            known[slot] = key
        slots[row] = slot
    return count
