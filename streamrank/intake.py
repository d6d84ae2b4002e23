"""The way into a store: one lock, and a buffer for single votes, since a batch of one is slow."""

import threading

import numpy as np

from streamrank.core.events import Events, Texts
from streamrank.core.store import Store

_BUFFERED = 4096
_PARTITIONS = np.zeros(_BUFFERED, np.int32)

Event = tuple[bytes, bytes, bytes, bytes, int, int]
"""The first six fields of `Events`, for one event."""


class Intake:
    """Hold `lock` around `flush` and every use of `store`."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.lock = threading.RLock()
        self._buffer: list[Event] = []

    def add(self, event: Event) -> None:
        with self.lock:
            self._buffer.append(event)
            if len(self._buffer) >= _BUFFERED:
                self.flush()

    def flush(self) -> Store:
        """Return the store, with every event so far in it."""
        if self._buffer:
            items, users, vote_ids, categories, ratings, times = zip(*self._buffer, strict=True)
            self._buffer = []
            self.store.apply(
                Events(
                    Texts.of(items),
                    Texts.of(users) if any(users) else None,
                    Texts.of(vote_ids) if any(vote_ids) else None,
                    Texts.of(categories) if any(categories) else None,
                    np.array(ratings, np.int32),
                    np.array(times, np.int64),
                    _PARTITIONS[: len(items)],
                )
            )
        return self.store
