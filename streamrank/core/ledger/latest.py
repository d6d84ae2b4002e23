"""Which record of a topic of totals stands for each item, in any order of reading partitions.

A record's *key* is its item, or else the primary key of its row. An *entry* is the last record of
a key in one partition. Of a key's entries, the one with the latest time *stands*. An item has the
totals of the standing entry that names it; if several rows do, the last by partition and offset.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrank.core.events import Events
from streamrank.core.tables.arrays import Int32s, Int64s, State, grown
from streamrank.core.tables.ids import IdTable
from streamrank.core.tables.jit import Kernel, helper

# Entries are numbered from 1. `other` chains those of a key, and `before` and `after` the standing
# ones of an item. A removal has the item -1.
_LINKS = "item", "set", "partition", "other", "before", "after"
_ENTRY = np.dtype([("time", "i8"), ("turn", "i8"), *((name, "i4") for name in _LINKS)])


class Latest:
    def __init__(self, columns: int) -> None:
        self._keys = IdTable()
        self._count = 1
        self._entries: NDArray[np.void] = np.zeros(1, _ENTRY)
        self._tallies: Int64s = np.zeros((1, columns), np.int64)
        self._of_key: Int32s = np.zeros(0, np.int32)
        self._of_item: Int32s = np.zeros(0, np.int32)

    def replace(
        self, records: Events, items: Int32s, tallies: Int64s, sets: Int32s, turn: int
    ) -> tuple[Int32s, Int64s, Int32s]:
        """Take in records, in O(1) each. `turn` counts those that came before.

        Return the items that may have changed, with their tallies and their sets of categories.
        """
        keys = self._keys.intern(records.vote_id) if records.vote_id else items
        self._entries = grown(self._entries, self._count + len(keys))
        self._tallies = grown(self._tallies, self._count + len(keys))
        self._of_key = grown(self._of_key, int(keys.max(initial=-1)) + 1)
        self._of_item = grown(self._of_item, int(items.max(initial=-1)) + 1)

        named = np.where(tallies[:, 0] > 0, items, np.int32(-1))
        places, touched = np.empty_like(keys), np.full(2 * len(keys), -1, np.int32)
        tables = self._entries, self._count, self._of_key, self._of_item
        self._count = _replace.run(
            *tables, keys, named, records.partition, records.time, turn, places, touched
        )
        self._tallies[places], self._entries["set"][places] = tallies, sets

        touched.sort()
        touched = touched[np.diff(touched, prepend=-1) > 0]
        best = np.empty_like(touched)
        _choose.run(self._entries, self._of_item, touched, best)
        return touched, self._tallies[best], self._entries["set"][best]

    def state(self, items: int) -> State:
        entries = self._entries[: self._count]
        return {
            "keys": self._keys.state(),
            "entries": {name: entries[name] for name in ("time", "turn", *_LINKS)},
            "tallies": self._tallies[: self._count],
            "of_key": self._of_key[: self._keys.count or items],
            "of_item": self._of_item[:items],
        }

    def restore(self, state: State) -> None:
        self._keys.restore(state["keys"])
        self._tallies, self._count = state["tallies"], len(state["tallies"])
        self._of_key, self._of_item = state["of_key"], state["of_item"]
        self._entries = np.zeros(self._count, _ENTRY)
        for name, column in state["entries"].items():
            self._entries[name] = column


@helper
def _standing(entries: Any, at: Any) -> Any:
    best = at
    while at:
        one, held = entries[at], entries[best]
        if (one["time"], one["partition"]) > (held["time"], held["partition"]):
            best = at
        at = one["other"]
    return best


@Kernel
def _replace(
    entries: Any,
    count: int,
    of_key: Int32s,
    of_item: Int32s,
    keys: Int32s,
    items: Int32s,
    partitions: Int32s,
    times: Int64s,
    turn: int,
    places: Int32s,
    touched: Int32s,
) -> int:
    for row in range(len(keys)):
        key = keys[row]
        old = entries[_standing(entries, of_key[key])]
        if of_key[key] and old["item"] >= 0:
            touched[2 * row] = old["item"]
            if old["before"]:
                entries[old["before"]]["after"] = old["after"]
            else:
                of_item[old["item"]] = old["after"]
            if old["after"]:
                entries[old["after"]]["before"] = old["before"]

        at = of_key[key]
        while at and entries[at]["partition"] != partitions[row]:
            at = entries[at]["other"]
        if not at:
            entries[count]["other"], of_key[key] = of_key[key], count
            at, count = of_key[key], count + 1
        entry, places[row] = entries[at], at
        entry["item"], entry["partition"] = items[row], partitions[row]
        entry["time"], entry["turn"] = times[row], turn + row

        at = _standing(entries, of_key[key])
        new = entries[at]
        if new["item"] >= 0:
            touched[2 * row + 1] = new["item"]
            new["before"], new["after"], of_item[new["item"]] = 0, of_item[new["item"]], at
            if new["after"]:
                entries[new["after"]]["before"] = at
    return count


@Kernel
def _choose(entries: Any, of_item: Int32s, items: Int32s, best: Int32s) -> None:
    for row in range(len(items)):
        at = best[row] = of_item[items[row]]
        while at:
            one, held = entries[at], entries[best[row]]
            if (one["partition"], one["turn"]) > (held["partition"], held["turn"]):
                best[row] = at
            at = one["after"]
