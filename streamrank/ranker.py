"""A leaderboard that is given its votes, and can be saved."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from streamrank.checkpoint import latest_checkpoint, read_checkpoint, write_checkpoint
from streamrank.core.events import NO_TIME, RETRACT, Catalogue, Events, Texts, Totals
from streamrank.core.ledger.book import Book
from streamrank.core.scoring.scoring import store_for
from streamrank.core.store import Store
from streamrank.core.tables.arrays import Int32s, State
from streamrank.decode.actions import OPEN, action_of
from streamrank.decode.catalogue import joined, validate_catalogue
from streamrank.decode.given import decoded
from streamrank.decode.times import time_of
from streamrank.decode.totals import check_shape, level_role, validate_totals
from streamrank.decode.validate import NO_ITEM, NO_KEY, NO_RATING, validate
from streamrank.decode.values import ABSENT, categories_of, id_of, steps_of
from streamrank.errors import EventError, SettingError
from streamrank.intake import Intake
from streamrank.leaderboard import Leaderboard
from streamrank.scale import Scale
from streamrank.settings import Ranking


class Ranker(Leaderboard):
    """A leaderboard whose every answer equals a recount of the votes so far. Thread-safe.

    `scale` is `(low, high)`, `"low:high"` or `"binary"`. `clock` is the wall clock, unless it is a
    time, a function that returns one, or `"latest"` for the latest event's. The other keywords are
    the fields of `streamrank.settings.Ranking`: `min_votes`, `window` and so on.

    >>> ranker = Ranker(scale=(1, 5), prior_weight=2)
    >>> ranker.vote_many(["A", "B", "B", "B"], [5, 5, 5, 4])
    >>> [row.item for row in ranker.top(2)]
    ['A', 'B']
    >>> ranker.vote("X", 1)  # This lowers the prior, which costs A more than B.
    >>> [row.item for row in ranker.top(2)]
    ['B', 'A']
    """

    def __init__(
        self, scale: Any, method: str | None = None, *, clock: Any = None, **settings: Any
    ) -> None:
        settings["method"] = method
        ranking = Ranking(**settings)
        super().__init__(Intake(store_for(Scale.parse(scale), [ranking])), ranking, clock)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the votes, the catalogue and the settings to a file, whole or not at all."""
        with self._intake.writing():
            write_checkpoint(Path(path), self.state())

    @classmethod
    def load(cls, path: str | PathLike[str], *, clock: Any = None, **settings: Any) -> "Ranker":
        """Read a saved ranker, or the latest checkpoint in a server's folder.

        Settings that are given replace the saved ones.
        """
        state = (
            latest_checkpoint(Path(path))[1] if Path(path).is_dir() else read_checkpoint(Path(path))
        )
        ranker = cls.restored(state, Ranking(**state["ranking"] | settings), clock)
        ranker.check_times(ranker.settings)
        return ranker

    def state(self) -> State:
        """Return views of everything, valid until the next write. This is not for users."""
        with self._intake.writing() as store:
            return {"ranking": self.settings.as_given(), "store": store.state()}

    @classmethod
    def restored(cls, state: State, settings: Ranking, clock: Any = None) -> "Ranker":
        return cls._over(Intake(Store.restored(state["store"])), settings, clock)

    @classmethod
    def counting_for(cls, scale: Scale, boards: Sequence[Ranking]) -> "Ranker":
        """Return a ranker under the first of these settings, that counts what all of them need."""
        return cls._over(Intake(store_for(scale, boards)), boards[0])

    def read_only(self, settings: Ranking, clock: Any = None) -> Leaderboard:
        return Leaderboard(self._intake, settings, clock)

    @property
    def store(self) -> Store:
        """For the one thread that writes. This is not for users."""
        return self._intake.store

    @property
    def book(self) -> Book:
        return self._intake.store.book

    def slots_of(self, items: Texts) -> Int32s:
        """Return the items' slots in the book, or -1. This is not for users."""
        with self._intake.writing() as store:
            return store.items.find_all(items)

    def warm_up(self) -> None:
        """Ready a restored ranker for writes, on the one thread that writes. Reads go on."""
        self.book.ledger.warm_up()

    def vote(
        self,
        item: Any,
        rating: Any,
        user: Any = None,
        time: Any = None,
        vote_id: Any = None,
        category: Any = None,
    ) -> None:
        """Count a vote, in O(1). It replaces an earlier one of the same key.

        The key is `vote_id`, or else `user` and `item`. With neither, every vote counts.
        `category` is one or a list, and replaces the item's earlier ones.
        """
        ids = id_of(item, "item"), id_of(user, "user"), id_of(vote_id, "vote_id")
        steps = steps_of(rating, self.scale)
        if not ids[0] or steps == ABSENT:
            raise EventError(NO_RATING if ids[0] else NO_ITEM)
        named = b"" if category is None else categories_of(category)
        if (time := time_of(time)) == NO_TIME and self._intake.needs_times:
            time = self._stamp()
        self._intake.add((*ids, named, steps, time))

    def retract(
        self, item: Any = None, user: Any = None, time: Any = None, vote_id: Any = None
    ) -> None:
        """Take back the vote of a key, in O(1), even if that vote has yet to arrive."""
        ids = id_of(item, "item"), id_of(user, "user"), id_of(vote_id, "vote_id")
        if not ids[2] and not (ids[0] and ids[1]):
            raise EventError(NO_ITEM if ids[1] else NO_KEY)
        self._intake.add((*ids, b"", RETRACT, time_of(time)))

    def vote_many(
        self,
        items: Any,
        ratings: Any,
        users: Any = None,
        times: Any = None,
        vote_ids: Any = None,
        categories: Any = None,
    ) -> None:
        """Count columns of votes: lists, or NumPy, Arrow, pandas or Polars columns.

        If any row is bad, EventError names it and none is counted.
        """
        given = {"user": users, "time": times, "vote_id": vote_ids, "category": categories}
        slices = decoded(partial(validate, scale=self.scale), item=items, rating=ratings, **given)
        with self._intake.writing():
            for events in slices:
                if self._intake.needs_times and (untimed := events.time == NO_TIME).any():
                    events = events._replace(time=np.where(untimed, self._stamp(), events.time))
                self._intake.fold(events)

    def erase_user(self, user: Any, time: Any = None) -> None:
        """Drop a user's votes and id, for good: those up to `time`, or else all so far.

        Such a vote stays out if it comes again. A later one counts.
        """
        self._moderate("erase_user", time, user=user)

    def remove_item(self, item: Any, time: Any = None) -> None:
        """Drop an item's votes, as `erase_user` does. A later vote starts it afresh."""
        self._moderate("remove_item", time, item=item)

    def hide_item(self, item: Any, time: Any = None) -> None:
        """Keep an item off every board. Its votes are still counted, in the prior too."""
        self._moderate("hide_item", time, item=item)

    def restore_item(self, item: Any, time: Any = None) -> None:
        """Undo `hide_item`."""
        self._moderate("restore_item", time, item=item)

    def exclude_votes(
        self, item: Any, votes_from: Any = None, votes_until: Any = None, time: Any = None
    ) -> None:
        """Stop counting an item's votes from one time to just before another, late ones too."""
        self._moderate(
            "exclude_votes", time, item=item, votes_from=votes_from, votes_until=votes_until
        )

    def include_votes(
        self, item: Any, votes_from: Any = None, votes_until: Any = None, time: Any = None
    ) -> None:
        """Undo `exclude_votes`, within these times or else wholly."""
        self._moderate(
            "include_votes", time, item=item, votes_from=votes_from, votes_until=votes_until
        )

    def seed(
        self, items: Any, *, cut_off: Any = None, categories: Any = None, **totals: Any
    ) -> None:
        """Add totals to these items: `count` with one of `positive`, `sum` and `mean`; `positive`
        with `negative`; or `levels`, a list with a column for each, the worst first. `count` and
        `sum` may have `squares` and `positive` beside them.

        If they already hold the votes up to some time, give it as `cut_off`, before any vote.
        """
        check_shape(totals)
        totals |= {level_role(at): column for at, column in enumerate(totals.pop("levels", ()))}
        check = partial(validate_totals, scale=self.scale)
        parts = decoded(check, item=items, category=categories, **totals)
        self.fold_totals(*parts, cut_off=time_of(cut_off))

    def set_catalogue(
        self, items: Any, names: Any = None, categories: Any = None, available: Any = None
    ) -> None:
        """Replace the catalogue with these columns, in O(items). No vote is affected."""
        given = {"name": names, "category": categories, "available": available}
        self.fold_catalogue(joined(decoded(validate_catalogue, item=items, **given)))

    def fold(self, events: Events) -> None:
        """Count decoded events as one step. The `fold` methods are not for users."""
        self._intake.fold(events)

    def fold_totals(self, *parts: Totals, cut_off: int = NO_TIME) -> None:
        if self.settings.is_timed:
            raise SettingError(
                "totals have no times, so no window or half-life can count them; give them to a "
                "board of all time, and make this a second board of the same votes"
            )
        with self._intake.writing() as store:
            for totals in parts:
                self._view.scoring.check_totals_suffice(totals.figures.lacks)
                store.add_totals(totals, cut_off)

    def fold_catalogue(self, catalogue: Catalogue | None) -> None:
        with self._intake.writing() as store:
            store.set_catalogue(catalogue)

    def _moderate(self, op: str, time: Any, **fields: Any) -> None:
        fields |= {end: OPEN for end in ("votes_from", "votes_until") if fields.get(end) is None}
        action = np.array([action_of(op, fields)])
        item, user = (Texts.of([id_of(fields.get(name), name)]) for name in ("item", "user"))
        numbers = np.array([RETRACT], np.int32), np.array([time_of(time)]), np.zeros(1, np.int32)
        self.fold(Events(item, user, None, None, *numbers, action))
