"""One live vote per key: events go in, signed deltas come out.

A row holds its key's latest event, and stays when that is a retraction, so that an older vote
cannot come back. An event with no key keeps no row.

A *pair* packs `(user slot + 1) << 32 | item slot`. A key of 0 or more is the row's pair. A
negative key is `-2 - vote id slot`, and that row's pair is kept beside it, by vote id slot.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrank.core.arrays import Int32s, Int64s, State, grown, settled
from streamrank.core.events import NO_TIME, RETRACT, Events
from streamrank.core.ids import IdTable
from streamrank.core.index import AHEAD
from streamrank.core.jit import Kernel, helper, prefetch
from streamrank.core.keys import NO_KEY, KeyTable

_NO_SLOTS: Int32s = np.zeros(0, np.int32)
_ITEM_BITS = 0xFFFFFFFF


DELTA = np.dtype([("item", "i4"), ("rating", "i4"), ("sign", "i4"), ("time", "i8")], align=True)

Deltas = NDArray[np.void]
"""Votes that begin (sign 1) or cease (sign -1) to count, in order, with the columns of DELTA."""


class Ledger:
    """Keeps the latest event of each key, whatever the order of arrival."""

    def __init__(self) -> None:
        self._users = IdTable()
        self._vote_ids = IdTable()
        self._keys = KeyTable()
        self._pairs: Int64s = np.zeros(0, np.int64)
        self._rating: Int32s = np.zeros(0, np.int32)
        self._time: Int64s = np.zeros(0, np.int64)
        self._partition: Int32s = np.zeros(0, np.int32)

    def apply(self, events: Events, items: Int32s) -> Deltas:
        """Record events, given the slots of their items, in O(1) each. Return what they change."""
        size = events.size
        users = self._users.intern(events.user) if events.user else _NO_SLOTS
        vote_ids = self._vote_ids.intern(events.vote_id) if events.vote_id else _NO_SLOTS
        pairs, keys = np.empty(size, np.int64), np.empty(size, np.int64)
        _make_keys.run(items, users, vote_ids, pairs, keys)

        old_rows = self._keys.count
        rows = self._keys.intern(keys)
        self._make_room()

        deltas = np.empty(2 * size, DELTA)
        held = self._rating, self._time, self._partition, self._pairs, old_rows
        rating, time, partition = events.rating, events.time, events.partition
        return deltas[: _apply.run(*held, rows, keys, pairs, rating, time, partition, deltas)]

    def state(self) -> State:
        rows = self._keys.count
        return {
            "users": self._users.state(),
            "vote_ids": self._vote_ids.state(),
            "keys": settled(self._keys.keys[:rows]),
            "rating": self._rating[:rows],
            "time": self._time[:rows],
            "partition": self._partition[:rows],
            "pairs": self._pairs[: self._vote_ids.count],
        }

    def restore(self, state: State) -> None:
        self._users.restore(state["users"])
        self._vote_ids.restore(state["vote_ids"])
        self._keys.keys, self._keys.count = state["keys"], len(state["keys"])
        self._rating, self._time = state["rating"], state["time"]
        self._partition, self._pairs = state["partition"], state["pairs"]

    def warm_up(self) -> None:
        """Do now what the first write after `restore` would. No read needs to wait for it."""
        for table in self._users, self._vote_ids, self._keys:
            table.make_room(0)
        self._make_room(spare=1)

    def _make_room(self, spare: int = 0) -> None:
        if self._vote_ids.count > len(self._pairs):
            self._pairs = grown(self._pairs, self._vote_ids.count)
        rows = self._keys.count + spare
        if rows > len(self._time):
            self._rating = grown(self._rating, rows)
            self._time = grown(self._time, rows)
            self._partition = grown(self._partition, rows)


@Kernel
def _make_keys(items: Int32s, users: Int32s, vote_ids: Int32s, pairs: Int64s, keys: Int64s) -> None:
    for event in range(len(items)):
        user = np.int64(users[event] if len(users) else -1)
        vote_id = np.int64(vote_ids[event] if len(vote_ids) else -1)
        pairs[event] = (user + 1) << 32 | (np.int64(items[event]) & _ITEM_BITS)
        if vote_id >= 0:
            keys[event] = -2 - vote_id
        else:
            keys[event] = pairs[event] if user >= 0 else NO_KEY


@helper
def _emit(deltas: Deltas, count: int, pair: Any, rating: Any, time: Any, sign: int) -> int:
    if rating == RETRACT:
        return count
    delta = deltas[count]
    delta["item"], delta["rating"] = pair & _ITEM_BITS, rating
    delta["sign"], delta["time"] = sign, time
    return count + 1


@Kernel
def _apply(
    held_rating: Int32s,
    held_time: Int64s,
    held_partition: Int32s,
    held_pair: Int64s,
    held_rows: int,
    rows: Int32s,
    keys: Int64s,
    pairs: Int64s,
    ratings: Int32s,
    times: Int64s,
    partitions: Int32s,
    deltas: Deltas,
) -> int:
    count = 0
    for event in range(len(rows)):
        if event + AHEAD < len(rows):
            prefetch(held_time, rows[event + AHEAD])
            prefetch(held_rating, rows[event + AHEAD])
            prefetch(held_partition, rows[event + AHEAD])
        row, key, pair = rows[event], keys[event], pairs[event]
        time, partition = times[event], partitions[event]

        if row == held_rows:  # New keys come in the order of their rows.
            held_rows += 1
        elif row >= 0:
            if time == NO_TIME:
                time, partition = held_time[row], held_partition[row]
            elif (time, partition) < (held_time[row], held_partition[row]):
                continue
            old_pair = key if key >= 0 else held_pair[-2 - key]
            count = _emit(deltas, count, old_pair, held_rating[row], held_time[row], -1)

        count = _emit(deltas, count, pair, ratings[event], time, 1)
        if row >= 0:
            held_rating[row], held_time[row], held_partition[row] = ratings[event], time, partition
            if key < 0 and ratings[event] != RETRACT:
                held_pair[-2 - key] = pair
    return count
