"""Who was erased, and up to when. A user is known here only by a keyed digest of their id.

A *token* is a key and a digest under it, so that it can be read where that key is not known.

A user's data is often deleted upstream after the erasure. Such a retraction must still outrank an
older vote that comes late, so its moment is kept, under the token of the user and item together.
"""

import secrets
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from streamrank.core.events import NO_TIME, Texts
from streamrank.core.ledger.rulings import Moment
from streamrank.core.tables.arrays import Bytes, Int64s, State, grown
from streamrank.core.tables.ids import IdTable

_SIZE = 16
TOKEN_BYTES = 2 * _SIZE


class Erasures:
    def __init__(self) -> None:
        self.latest = NO_TIME
        """No later event is affected."""
        self.met = 0
        """Rises with each erasure, and whenever an erased user's old event comes again."""
        self._key = secrets.token_bytes(_SIZE)
        self._keys: tuple[bytes, ...] = ()
        self._times: dict[bytes, int] = {}
        self._retractions: dict[bytes, Moment] = {}
        self._by_slot: Int64s = np.zeros(0, np.int64)  # Answers, by user slot + 1; 0 for none yet.

    def __len__(self) -> int:
        return len(self._times)

    def token(self, user: bytes) -> bytes:
        return _token(self._key, user)

    def until(self, user: bytes) -> int | None:
        """Return the time up to which a user is erased, if they are. Any thread may ask."""
        times = [self._times.get(_token(key, user)) for key in self._keys]
        return max((time for time in times if time is not None), default=None)

    def add(self, token: bytes, time: int, slot: int | None) -> None:
        """`slot` is the user's in the ledger, or -1; None if only the token says who it is."""
        self._times[token] = max(time, self._times.get(token, NO_TIME))
        if token[:_SIZE] not in self._keys:
            self._keys += (token[:_SIZE],)
        self.latest, self.met = max(self.latest, time), self.met + 1
        self._by_slot[slice(None) if slot is None else slice(slot + 1, slot + 2)] = 0

    def retracted(self, user: bytes, item: bytes) -> Moment | None:
        return self._retractions.get(self._pair(user, item))

    def add_retraction(self, user: bytes, item: bytes, moment: Moment) -> None:
        pair = self._pair(user, item)
        self._retractions[pair] = max(moment, self._retractions.get(pair, moment))
        self.latest = max(self.latest, moment[0])

    def outranks(self, user: bytes, item: bytes, moment: Moment) -> bool:
        """Tell whether a kept retraction is later than an event. If not, the event replaces it."""
        if (held := self.retracted(user, item)) and moment >= held:
            del self._retractions[self._pair(user, item)]
        return held is not None and moment < held

    def times_of(self, users: Texts, known: IdTable) -> Int64s:
        """Return `until` of each, or NO_TIME. A digest is dear, so `known` users' are kept."""
        slots = known.find_all(users) + 1
        self._by_slot = grown(self._by_slot, known.count + 1)
        times = self._by_slot[slots]
        if (new := times == 0).any():
            answers = map(self.until, users.only(new).as_bytes())
            times[new] = [NO_TIME if time is None else time for time in answers]
            self._by_slot[slots], self._by_slot[0] = times, 0
        return times

    def disguised(self, users: Texts) -> Texts:
        """Return ids that stand for these, one to one, and need never be erased."""
        ids = users.as_bytes()
        return Texts.of([user and self.token(user)[_SIZE:].hex().encode() for user in ids])

    def state(self) -> State:
        return {
            "key": self._key.hex(),
            "tokens": _as_rows(self._times),
            "times": np.fromiter(self._times.values(), np.int64),
            "pairs": _as_rows(self._retractions),
            "retractions": np.array([*self._retractions.values()], np.int64).reshape(-1, 2),
        }

    def restore(self, state: State) -> None:
        self._key = bytes.fromhex(state["key"])
        for token, time in zip(state["tokens"], state["times"].tolist(), strict=True):
            self.add(token.tobytes(), time, -1)
        for pair, (time, partition) in zip(
            state["pairs"], state["retractions"].tolist(), strict=True
        ):
            self._retractions[pair.tobytes()] = time, partition
            self.latest = max(self.latest, time)

    def _pair(self, user: bytes, item: bytes) -> bytes:
        return self.token(user + b"\xff" + item)  # No id has that byte.


def _as_rows(tokens: Iterable[bytes]) -> Bytes:
    return np.frombuffer(b"".join(tokens), np.uint8).reshape(-1, TOKEN_BYTES)


def _token(key: bytes, user: bytes) -> bytes:
    return key + blake2b(user, key=key, digest_size=_SIZE).digest()
