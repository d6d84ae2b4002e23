"""An index from owners, such as users or items, to their rows."""

import numpy as np

from streamrank.core.tables.arrays import Int32s, Int64s, Slots, grown
from streamrank.core.tables.jit import Kernel, expect


class Chains:
    """Each entry links to its owner's previous one. Entries count from 1, and none is removed.

    >>> chains = Chains()
    >>> chains.add(np.array([4, -1, 4]), np.array([0, 1, 2]))
    >>> chains.rows_of(4).tolist(), chains.rows_of(9).tolist()
    ([0, 2], [])
    """

    def __init__(self) -> None:
        self.count = 0
        self._last: Int32s = np.zeros(0, np.int32)
        self._entries: Int32s = np.zeros((1, 2), np.int32)  # The row, and the previous entry.

    def add(self, owners: Slots, rows: Slots) -> None:
        """Note the owner of each row, in O(1). The owner -1 is none."""
        expect(len(rows))
        self._last = grown(self._last, int(owners.max(initial=-1)) + 1)
        self._entries = grown(self._entries, self.count + len(rows) + 1)
        pairs = owners.astype(np.int64, copy=False), rows.astype(np.int64, copy=False)
        self.count = _link.run(self._last, self._entries, self.count, *pairs)

    def rows_of(self, owner: int) -> Int64s:
        """Return every row that was ever noted for `owner`, in order."""
        last = self._last.item(owner) if 0 <= owner < len(self._last) else 0
        rows = np.empty(_follow.run(self._entries, last, np.zeros(0, np.int64)), np.int64)
        _follow.run(self._entries, last, rows)
        return np.unique(rows)


@Kernel
def _link(last: Int32s, entries: Int32s, count: int, owners: Int64s, rows: Int64s) -> int:
    for at in range(len(rows)):
        if owners[at] >= 0:
            count += 1
            entries[count, 0], entries[count, 1] = rows[at], last[owners[at]]
            last[owners[at]] = count
    return count


@Kernel
def _follow(entries: Int32s, entry: int, rows: Int64s) -> int:
    """Fill `rows` as far as it goes, and return the length of the chain."""
    length = 0
    while entry:
        if length < len(rows):
            rows[length] = entries[entry, 0]
        length, entry = length + 1, int(entries[entry, 1])
    return length
