"""The public face of the core: votes go in, exact rows come out."""

import threading
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from streamrank.core.board import Board
from streamrank.core.events import RETRACT, Events, Texts
from streamrank.core.ledger import Ledger
from streamrank.core.methods import choose_method
from streamrank.core.prior import Prior, current_prior
from streamrank.core.scan import Row
from streamrank.core.tallies import Tallies
from streamrank.decode.columns import as_column
from streamrank.decode.times import time_of
from streamrank.decode.validate import NO_ITEM, NO_KEY, NO_RATING, Found, validate
from streamrank.decode.values import ABSENT, id_of, steps_of
from streamrank.errors import EventError, SettingError
from streamrank.scale import Scale
from streamrank.settings import Ranking

__all__ = ["Page", "Prior", "Ranker", "Row"]

_BUFFERED = 4096
_SLICE = 1 << 16


class Page(NamedTuple):
    """Rows of the board, and the state that they all come from."""

    prior: Prior
    items: int
    """How many items have a live vote."""
    votes: int
    rows: list[Row]

    def document(self) -> dict[str, Any]:
        """Return the page as plain data: the JSON of the command line and of HTTP."""
        rows = [row._asdict() for row in self.rows]
        return {
            "prior": self.prior._asdict(),
            "items": self.items,
            "votes": self.votes,
            "rows": rows,
        }


class Lookup(NamedTuple):
    """One item. With votes and no row, it has not enough votes to be on the board."""

    row: Row | None
    votes: int
    prior: Prior


class Ranker:
    """A leaderboard whose every answer equals a recount of the votes so far. Thread-safe.

    `scale` is `(low, high)`, `"low:high"` or `"binary"`. The other keywords are the fields of
    `streamrank.settings.Ranking`: `min_votes`, `prior_weight` and so on.

    >>> ranker = Ranker(scale=(1, 5), prior_weight=2)
    >>> ranker.vote_many(["A", "B", "B", "B"], [5, 5, 5, 4])
    >>> [row.item for row in ranker.top(2)]
    ['A', 'B']
    >>> ranker.vote("X", 1)  # This lowers the prior, which costs A more than B.
    >>> [row.item for row in ranker.top(2)]
    ['B', 'A']
    """

    def __init__(self, scale: Any, method: str = "bayes", **settings: Any) -> None:
        self._scale = Scale.parse(scale)
        self._settings = chosen = Ranking(method=method, **settings)
        for name in "prior_mean", "positive_above":
            value = getattr(chosen, name)
            if isinstance(value, float) and not self._scale.low <= value <= self._scale.high:
                raise SettingError(f"{name} {value:g} is outside the scale {self._scale}")
        above = self._scale.middle if chosen.positive_above is None else chosen.positive_above

        self._ledger = Ledger()
        self._tallies = Tallies(self._scale, above)
        self._board = Board(
            self._tallies, self._ledger.items, choose_method(chosen), chosen.min_votes
        )
        self._prior = current_prior(self._tallies.totals, self._scale, chosen)
        self._buffer: list[tuple[bytes, bytes, bytes, int, int]] = []
        self._refresh_at = monotonic() + chosen.refresh
        self._lock = threading.RLock()

    def vote(
        self, item: Any, rating: Any, user: Any = None, time: Any = None, vote_id: Any = None
    ) -> None:
        """Count a vote, in O(1). It replaces an earlier one of the same key.

        The key is `vote_id`, or else `user` and `item`. With neither, every vote counts.
        """
        ids = id_of(item, "item"), id_of(user, "user"), id_of(vote_id, "vote_id")
        steps = steps_of(rating, self._scale)
        if not ids[0] or steps == ABSENT:
            raise EventError(NO_RATING if ids[0] else NO_ITEM)
        self._add((*ids, steps, time_of(time)))

    def retract(
        self, item: Any = None, user: Any = None, time: Any = None, vote_id: Any = None
    ) -> None:
        """Take back the vote of a key, in O(1), even if that vote has yet to arrive."""
        ids = id_of(item, "item"), id_of(user, "user"), id_of(vote_id, "vote_id")
        if not ids[2] and not (ids[0] and ids[1]):
            raise EventError(NO_ITEM if ids[1] else NO_KEY)
        self._add((*ids, RETRACT, time_of(time)))

    def vote_many(
        self, items: Any, ratings: Any, users: Any = None, times: Any = None, vote_ids: Any = None
    ) -> None:
        """Count columns of votes: lists, or NumPy, Arrow, pandas or Polars columns.

        If any row is bad, EventError names it and none is counted.
        """
        given = {
            "item": items,
            "rating": ratings,
            "user": users,
            "time": times,
            "vote_id": vote_ids,
        }
        if any(isinstance(column, str | bytes) for column in given.values()):
            raise EventError("vote_many takes columns, not single texts")
        fields = {name: as_column(column) for name, column in given.items() if column is not None}
        sizes = {name: len(column) for name, column in fields.items()}
        if len(set(sizes.values())) != 1:
            raise EventError(f"the columns differ in length: {sizes}")

        rows, slices = np.arange(max(sizes.values())), []
        for start in range(0, len(rows), _SLICE):
            part = {name: column[start : start + _SLICE] for name, column in fields.items()}
            events, rejects, _ = validate(Found(part, rows[start : start + _SLICE]), self._scale)
            if rejects:
                raise EventError(f"row {min(rejects)}: {rejects[min(rejects)]}")
            slices.append(events)
        self.fold(*slices)

    def fold(self, *slices: Events) -> None:
        """Count decoded events as one step. This is for replay and the service, not for users."""
        with self._lock:
            self._flush()
            for events in slices:
                self._apply(events)

    def top(self, n: int = 10, offset: int = 0) -> list[Row]:
        """Return the best `n` rows after the first `offset`.

        It costs O(n + offset + votes since the last read), and O(items) when it refreshes.
        """
        if n < 0 or offset < 0:
            raise SettingError(f"n and offset must not be negative; they are {n} and {offset}")
        with self._lock:
            self._flush()
            if (now := monotonic()) >= self._refresh_at:
                self._refresh_at = now + self._settings.refresh
                self._board.refresh(self._prior)
            return self._board.page(offset, offset + n, self._prior)

    def page(self, n: int = 10, offset: int = 0) -> Page:
        """Return `top(n, offset)` with the prior and the counts of the same moment."""
        with self._lock:
            rows = self.top(n, offset)
            return Page(self._prior, self._tallies.totals.items, self._tallies.totals.votes, rows)

    def get(self, item: Any) -> Row | None:
        """Return an item's row in O(items), or None if it has no votes or under `min_votes`."""
        return self.look_up(item).row

    def look_up(self, item: Any) -> Lookup:
        """Return `get(item)`, with the item's number of votes and the prior of the same moment."""
        with self._lock:
            self._flush()
            slot = self._ledger.items.find(id_of(item, "item"))
            if slot < 0:
                return Lookup(None, 0, self._prior)
            return Lookup(
                self._board.row(slot, self._prior), self._tallies.votes(slot), self._prior
            )

    @property
    def prior(self) -> Prior:
        """The current prior: `.mean` is μ and `.weight` is C."""
        return self.page(0).prior

    def _add(self, event: tuple[bytes, bytes, bytes, int, int]) -> None:
        with self._lock:
            self._buffer.append(event)
            if len(self._buffer) >= _BUFFERED:
                self._flush()

    def _flush(self) -> None:
        if self._buffer:
            items, users, vote_ids, ratings, times = zip(*self._buffer, strict=True)
            self._buffer = []
            self._apply(
                Events(
                    Texts.of(items),
                    Texts.of(users) if any(users) else None,
                    Texts.of(vote_ids) if any(vote_ids) else None,
                    np.array(ratings, np.int32),
                    np.array(times, np.int64),
                    np.zeros(len(items), np.int32),
                )
            )

    def _apply(self, events: Events) -> None:
        deltas = self._ledger.apply(events)
        self._tallies.add(deltas, self._ledger.items.count)
        self._board.touch(deltas["item"])
        self._prior = current_prior(self._tallies.totals, self._scale, self._settings)
