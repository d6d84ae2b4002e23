"""The way into a store: its locks, and a buffer for single votes, since a batch of one is slow."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from streamrank.core.counts.period import Period
from streamrank.core.events import Events, Texts
from streamrank.core.store import Store

_BUFFERED = 4096
_PARTITIONS = np.zeros(_BUFFERED, np.int32)

Event = tuple[bytes, bytes, bytes, bytes, int, int]
"""The first six fields of `Events`, for one event."""


class Intake:
    """Use `store` only inside `reading` or `writing`.

    Writers take turns under one lock, and take a second for what reads can see. The ledger needs
    only the first, so no read waits while it grows.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._turn, self._seen = threading.RLock(), threading.RLock()
        self._buffer: list[Event] = []
        self.needs_times = False
        """Whether a vote that has no time is to get the clock's."""

    def reading(self) -> AbstractContextManager[bool]:
        """Hold the store still, with every event so far in it. This must not be nested."""
        if self._buffer:
            self._flush()
        return self._seen

    @contextmanager
    def reading_at(self, period: Period, now: Callable[[], int]) -> Iterator[None]:
        """As `reading`, with a period moved to the present."""
        with self.reading():
            if period.move_to(now()):
                yield
                return
        with self.writing() as store:  # The ledger must stand still too.
            period.start(now(), store.items.count)
            yield

    @contextmanager
    def writing(self) -> Iterator[Store]:
        """Make any number of writes one step."""
        with self._turn, self._seen:
            self._flush()
            yield self.store

    def add(self, event: Event) -> None:
        with self._turn:
            self._buffer.append(event)
            if len(self._buffer) >= _BUFFERED:
                self._flush()

    def fold(self, events: Events) -> None:
        with self._turn:
            self._flush()
            self._apply(events)

    def _apply(self, events: Events) -> None:
        if events.action is not None or events.figures:
            with self._seen:
                self.store.apply(events)
            return
        if events.size > _BUFFERED:
            self.store.make_room(events.size)
        with self._seen:
            items = self.store.slots(events.item)
        recorded = self.store.book.record(events, items)
        with self._seen:
            self.store.count(events, items, recorded)

    def _flush(self) -> None:
        with self._turn:
            if not self._buffer:
                return
            items, users, vote_ids, categories, ratings, times = zip(*self._buffer, strict=True)
            events = Events(
                Texts.of(items),
                Texts.of(users) if any(users) else None,
                Texts.of(vote_ids) if any(vote_ids) else None,
                Texts.of(categories) if any(categories) else None,
                np.array(ratings, np.int32),
                np.array(times, np.int64),
                _PARTITIONS[: len(items)],
            )
            try:
                self._apply(events)
            finally:
                self._buffer = []  # Not sooner: a read that finds it empty does not wait.
