"""The hash index that the tables of ids and of keys share.

It is one array with linear probing, a power of two long. An entry is 0 when free. Otherwise its
low bits hold a slot plus one, and its spare high bits hold those of the hash, so that a probe
seldom compares a key in vain. The keys stay with their table, which always compares them whole.
"""

from typing import Any

import numpy as np

from streamrank.core.tables.arrays import UInt32s
from streamrank.core.tables.jit import Kernel, helper, prefetch
from streamrank.errors import StreamrankError

AHEAD = 12
"""How many rows before its use a kernel prefetches memory."""

MOST_KEYS = 1_500_000_000
_FULLEST = 0.7


def room(index: UInt32s) -> int:
    """Return how many keys the index may hold."""
    return int(len(index) * _FULLEST)


def build(hashes: UInt32s, keys: int) -> UInt32s:
    """Return an index with room for `keys` keys, in which slot i has the hash `hashes[i]`."""
    if keys > MOST_KEYS:
        raise StreamrankError(f"one process holds at most {MOST_KEYS:,} votes or ids")
    index = np.zeros(1 << int(keys / _FULLEST + 1).bit_length(), np.uint32)
    _fill.run(index, hashes)
    return index


@helper
def mix(value: Any) -> Any:
    """Scramble 64 bits, one to one. The low 32 bits of the result make a good hash."""
    value *= 0x2545F4914F6CDD1D
    value ^= (value >> 32) & 0xFFFFFFFF
    value *= 0x5851F42D4C957F2D
    return value ^ ((value >> 32) & 0xFFFFFFFF)


@helper
def home(index: UInt32s, hashed: Any) -> Any:
    return np.int64(hashed) & (len(index) - 1)


@helper
def probe(index: UInt32s, hashed: Any, position: Any) -> tuple[Any, Any]:
    """Find the next entry from `position` on that may be the key's, or else a free one.

    Return its position and its slot, which is -1 for a free entry.
    """
    mask = len(index) - 1
    while True:
        position &= mask
        entry = np.int64(index[position])
        if entry == 0 or entry ^ np.int64(hashed) <= mask:
            return position, (entry & mask) - 1
        position += 1


@helper
def claim(index: UInt32s, hashed: Any, position: Any, slot: Any) -> None:
    index[position] = np.int64(hashed) & -len(index) | (slot + 1)


@Kernel
def _fill(index: UInt32s, hashes: UInt32s) -> None:
    for slot in range(len(hashes)):
        if slot + 2 * AHEAD < len(hashes):
            prefetch(index, home(index, hashes[slot + 2 * AHEAD]))
        position = home(index, hashes[slot])
        while index[position]:
            position = home(index, position + 1)
        claim(index, hashes[slot], position, slot)
