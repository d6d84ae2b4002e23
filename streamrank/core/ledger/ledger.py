"""One live vote per key: events go in, signed deltas come out.

A row holds its key's latest event, and stays when that is a retraction, so that an older vote
cannot come back. Votes with no key are kept apart.

A *pair* packs `(user slot + 1) << 32 | item slot`. A key of 0 or more is the row's pair. A
negative key is `-2 - vote id slot`, and that row's pair is kept beside it, by vote id slot. An
erased row's key is its own number, which as a pair has no user and so is no event's key.
"""

from typing import Any

import numpy as np

from streamrank.core.events import NO_TIME, RETRACT, Events
from streamrank.core.ledger.anonymous import Anonymous
from streamrank.core.ledger.deltas import DELTA, Deltas, joined, votes_of
from streamrank.core.tables.arrays import Int32s, Int64s, Slots, State, grown
from streamrank.core.tables.chains import Chains
from streamrank.core.tables.ids import IdTable
from streamrank.core.tables.index import AHEAD
from streamrank.core.tables.jit import Kernel, helper, prefetch
from streamrank.core.tables.keys import NO_KEY, KeyTable

_NO_SLOTS: Int32s = np.zeros(0, np.int32)
_ITEM_BITS = 0xFFFFFFFF
_USER, _ITEM = range(2)


class Ledger:
    """Keeps the latest event of each key, whatever the order of arrival."""

    def __init__(self) -> None:
        self.users = IdTable()
        self.anonymous = Anonymous()
        self.latest = NO_TIME
        """The time of the latest event."""
        self._chains: tuple[Chains, Chains] | None = None  # By user and by item, for moderation.
        self._vote_ids = IdTable()
        self._keys = KeyTable()
        self._pairs: Int64s = np.zeros(0, np.int64)
        self._rating: Int32s = np.zeros(0, np.int32)
        self._time: Int64s = np.zeros(0, np.int64)
        self._partition: Int32s = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return self._keys.count + self.anonymous.count

    def apply(self, events: Events, items: Int32s) -> Deltas:
        """Record events, given the slots of their items, in O(1) each. Return what they change."""
        size = events.size
        users = self.users.intern(events.user) if events.user else _NO_SLOTS
        vote_ids = self._vote_ids.intern(events.vote_id) if events.vote_id else _NO_SLOTS
        pairs, keys = np.empty(size, np.int64), np.empty(size, np.int64)
        keyless, latest = _make_keys.run(items, users, vote_ids, events.time, pairs, keys)
        if latest > self.latest:
            self.latest = int(latest)

        old_rows = self._keys.count
        rows = self._keys.intern(keys)
        self._make_room()
        if keyless:
            self.anonymous.add(events, items, rows)

        deltas = np.empty(2 * size, DELTA)
        held = self._rating, self._time, self._partition, self._pairs, old_rows
        rating, time, partition = events.rating, events.time, events.partition
        changes = _apply.run(*held, rows, keys, pairs, rating, time, partition, deltas)
        if self._chains:
            self._index(rows[(rows >= old_rows) | (keys < NO_KEY)])
        return deltas[:changes]

    def since(self, start: int) -> Deltas:
        """Return the live votes from a time on, in O(all rows)."""
        rows = np.flatnonzero(self._time[: self._keys.count] >= start)
        votes = self._votes(rows)
        return joined(votes, self.anonymous.since(start)) if self.anonymous.count else votes

    def on(self, item: int) -> Deltas:
        """Return an item's live votes."""
        return joined(self._votes(self._rows_of(_ITEM, item)), self.anonymous.on(item))

    def has_untimed(self) -> bool:
        forgotten = self.anonymous.forgotten_until == NO_TIME
        return forgotten or bool((self.since(NO_TIME)["time"] == NO_TIME).any())

    def latest_of(self, user: bytes) -> int:
        """Return the time of a user's latest event, or NO_TIME."""
        if (slot := self.users.find(user)) < 0:
            return NO_TIME
        return int(self._time[self._rows_of(_USER, slot)].max(initial=NO_TIME))

    def remove(self, item: int, time: int) -> tuple[Deltas, int]:
        """Retract an item's votes up to a time, or with none all. Return them, and that time."""
        rows = self._rows_of(_ITEM, item)
        if time == NO_TIME:
            forgotten = self.anonymous.forgotten_until
            time = int(self.on(item)["time"].max(initial=time if forgotten is None else forgotten))
        votes = self._retract(rows[self._time[rows] <= time])
        return joined(votes, self.anonymous.remove(item, time)), time

    def retract_all(self, user: int, time: int) -> Deltas:
        """Retract and return a user's votes up to a time."""
        if user < 0:
            return joined()
        rows = self._rows_of(_USER, user)
        return self._retract(rows[self._time[rows] <= time])

    def forget(self, user: int) -> list[tuple[int, int, int]]:
        """Unlink a user's retracted rows, and overwrite the id if it has no others.

        Return the item, time and partition of each row that was keyed by the user.
        """
        if user < 0:
            return []
        rows = self._rows_of(_USER, user)
        keys, gone = self._keys.keys[rows], self._rating[rows] == RETRACT
        by_pair = rows[gone & (keys >= 0)]
        columns = self._owners(by_pair)[_ITEM], self._time[by_pair], self._partition[by_pair]
        self._pairs[-2 - keys[gone & (keys < 0)]] = 0
        self._keys.overwrite(by_pair, by_pair)
        self._time[by_pair], self._partition[by_pair] = NO_TIME, 0
        if gone.all():
            self.users.blank(user)
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def state(self) -> State:
        rows = self._keys.count
        return {
            "users": self.users.state(),
            "vote_ids": self._vote_ids.state(),
            "keys": self._keys.state(),
            "rating": self._rating[:rows],
            "time": self._time[:rows],
            "partition": self._partition[:rows],
            "pairs": self._pairs[: self._vote_ids.count],
            "anonymous": self.anonymous.state(),
            "latest": self.latest,
        }

    def restore(self, state: State) -> None:
        self.users.restore(state["users"])
        self._vote_ids.restore(state["vote_ids"])
        self._keys.keys, self._keys.count = state["keys"], len(state["keys"])
        self._rating, self._time = state["rating"], state["time"]
        self._partition, self._pairs = state["partition"], state["pairs"]
        self.anonymous.restore(state["anonymous"])
        self.latest = state["latest"]

    def warm_up(self) -> None:
        """Do now what the first write after `restore` would. No read needs to wait for it."""
        for table in self.users, self._vote_ids, self._keys:
            table.make_room(0)
        self._make_room(spare=1)

    def _owners(self, rows: Slots) -> tuple[Int64s, Int64s]:
        """Return the user and the item of each row, or -1."""
        pairs = self._keys.keys[rows]
        erased, by_id = pairs >> 32 == 0, pairs < 0
        pairs[by_id] = self._pairs[-2 - pairs[by_id]]
        return (pairs >> 32) - 1, np.where(erased, -1, pairs & _ITEM_BITS)

    def _votes(self, rows: Int64s) -> Deltas:
        rows = rows[self._rating[rows] != RETRACT]
        return votes_of(self._owners(rows)[_ITEM], self._rating[rows], self._time[rows])

    def _retract(self, rows: Int64s) -> Deltas:
        votes = self._votes(rows)
        self._rating[rows] = RETRACT
        return votes

    def _rows_of(self, kind: int, owner: int) -> Int64s:
        if self._chains is None:
            self._chains = Chains(), Chains()
            self._index(np.arange(self._keys.count))
        rows = self._chains[kind].rows_of(owner)
        return rows.compress(self._owners(rows)[kind] == owner)  # A vote id may have moved on.

    def _index(self, rows: Slots) -> None:
        assert self._chains
        for chains, owners in zip(self._chains, self._owners(rows), strict=True):
            chains.add(owners, rows)
        if self._chains[_ITEM].count > 4 * self._keys.count:  # Mostly updates of vote ids.
            self._chains = None

    def _make_room(self, spare: int = 0) -> None:
        if self._vote_ids.count > len(self._pairs):
            self._pairs = grown(self._pairs, self._vote_ids.count)
        rows = self._keys.count + spare
        if rows > len(self._time):
            self._rating = grown(self._rating, rows)
            self._time = grown(self._time, rows)
            self._partition = grown(self._partition, rows)


@Kernel
def _make_keys(
    items: Int32s, users: Int32s, vote_ids: Int32s, times: Int64s, pairs: Int64s, keys: Int64s
) -> tuple[bool, Any]:
    """Also tell whether any event has no key, and the latest time."""
    keyless, latest = False, np.int64(NO_TIME)
    for event in range(len(items)):
        latest = max(latest, times[event])
        user = np.int64(users[event] if len(users) else -1)
        vote_id = np.int64(vote_ids[event] if len(vote_ids) else -1)
        pairs[event] = (user + 1) << 32 | (np.int64(items[event]) & _ITEM_BITS)
        if vote_id >= 0:
            keys[event] = -2 - vote_id
        else:
            keys[event] = pairs[event] if user >= 0 else NO_KEY
            keyless = keyless or user < 0  # type: ignore[assignment]
    return keyless, latest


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
