"""The public face of the core: votes go in, exact rows come out."""

from functools import partial
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

from streamrank.checkpoint import latest_checkpoint, read_checkpoint, write_checkpoint
from streamrank.core.arrays import State
from streamrank.core.events import NO_TIME, RETRACT, Catalogue, Events, Texts, Totals
from streamrank.core.explain import explain
from streamrank.core.results import Explanation, Lookup, Page, Prior, Row
from streamrank.core.scoring import Scoring
from streamrank.core.store import Store
from streamrank.core.view import View
from streamrank.decode.catalogue import joined, validate_catalogue
from streamrank.decode.columns import as_column, as_list
from streamrank.decode.given import decoded
from streamrank.decode.times import time_of
from streamrank.decode.totals import check_shape, level_role, validate_totals
from streamrank.decode.validate import NO_ITEM, NO_KEY, NO_RATING, validate
from streamrank.decode.values import ABSENT, categories_of, id_of, steps_of
from streamrank.errors import EventError, SettingError
from streamrank.intake import Intake
from streamrank.scale import Scale
from streamrank.settings import Ranking

__all__ = ["Explanation", "Page", "Prior", "Ranker", "Row"]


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

    def __init__(self, scale: Any, method: str | None = None, **settings: Any) -> None:
        settings["method"] = method
        scoring = Scoring(Scale.parse(scale), Ranking(**settings))
        self._start(Intake(scoring.new_store()), scoring)

    def under(self, method: str | None = None, **settings: Any) -> "Ranker":
        """Return a ranker of the same votes, now and later, with other settings, in O(1).

        Settings that are not given have their defaults, but `positive_above` stays as it is.
        """
        kept = {"method": method, "positive_above": self._intake.store.positive_above}
        return self._over(self._intake, kept | settings)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the votes, the catalogue and the settings to a file, whole or not at all."""
        with self._intake.lock:
            write_checkpoint(Path(path), self.state())

    @classmethod
    def load(cls, path: str | PathLike[str], **settings: Any) -> "Ranker":
        """Read a saved ranker, or the latest checkpoint in a server's folder.

        Settings that are given replace the saved ones.
        """
        state = (
            latest_checkpoint(Path(path))[1] if Path(path).is_dir() else read_checkpoint(Path(path))
        )
        return cls.restored(state, state["ranking"] | settings)

    def state(self) -> State:
        """Return views of everything, valid until the next write. This is not for users."""
        with self._intake.lock:
            ranking = self._view.scoring.settings.as_given()
            return {"ranking": ranking, "store": self._intake.flush().state()}

    @classmethod
    def restored(cls, state: State, settings: dict[str, Any]) -> "Ranker":
        return cls._over(Intake(Store.restored(state["store"])), settings)

    def warm_up(self) -> None:
        """Ready a restored ranker for writes, on the one thread that writes. Reads go on."""
        self._intake.store.warm_up()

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
        self._intake.add((*ids, named, steps, time_of(time)))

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
        self.fold(
            *decoded(partial(validate, scale=self.scale), item=items, rating=ratings, **given)
        )

    def seed(
        self, items: Any, *, cut_off: Any = None, categories: Any = None, **totals: Any
    ) -> None:
        """Add totals to these items: `count` with one of `positive`, `sum` and `mean`; `positive`
        with `negative`; or `levels`, a list with a column for each, the worst first.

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

    def fold(self, *slices: Events) -> None:
        """Count decoded events as one step. The `fold` methods are not for users."""
        with self._intake.lock:
            for events in slices:
                self._intake.flush().apply(events)

    def fold_totals(self, *parts: Totals, cut_off: int = NO_TIME) -> None:
        with self._intake.lock:
            for totals in parts:
                if totals.levels is None:
                    self._view.scoring.check_sums_suffice()
                self._intake.flush().add_totals(totals, cut_off)

    def fold_catalogue(self, catalogue: Catalogue | None) -> None:
        with self._intake.lock:
            self._intake.flush().set_catalogue(catalogue)

    def top(self, n: int = 10, offset: int = 0, category: Any = None) -> list[Row]:
        """Return the best `n` rows after the first `offset`, of all items or of one category.

        It costs O(n + offset + items changed since the last read), and O(items) at a refresh.
        """
        return self._page(n, offset, category).rows.copy()

    def page(self, n: int = 10, offset: int = 0, category: Any = None) -> Page:
        """Return `top(n, offset, category)` with the prior and the counts of the same moment."""
        prior, items, votes, rows = self._page(n, offset, category)
        return Page(prior, items, votes, rows.copy())

    def rerank(self, items: Any, own_prior: bool = True) -> Page:
        """Rank just these items, such as search results, by default under a prior made from them.

        One with no votes is returned too, and an unavailable one is not.
        """
        if isinstance(items, str | bytes):
            raise EventError("rerank takes a collection of items, not a single one")
        ids = [id_of(item, "item") for item in as_list(as_column(items))]
        if not all(ids):
            raise EventError(NO_ITEM)
        with self._intake.lock:
            return self._settled().rerank(Texts.of(ids), own_prior)

    def get(self, item: Any, category: Any = None) -> Row | None:
        """Return an item's row in O(items), or None if it is not on the board."""
        return self.look_up(item, category).row

    def look_up(self, item: Any, category: Any = None) -> Lookup:
        """Return `get(item)`, with the item's votes, the prior, and any reason for no row."""
        with self._intake.lock:
            return self._settled().look_up(id_of(item, "item"), _named(category))

    def explain(self, item: Any, category: Any = None) -> Explanation | None:
        """Take an item's score apart, in O(items). Return None if it has no live vote."""
        with self._intake.lock:
            return explain(self._settled(), id_of(item, "item"), _named(category))

    def categories(self) -> list[str]:
        """Return the categories that have an item with a live vote, in order."""
        with self._intake.lock:
            return self._settled().categories()

    def refresh(self) -> None:
        """Move a held prior now, instead of at the next refresh."""
        with self._intake.lock:
            self._refresh_at = 0.0
            self._settled()

    @property
    def prior(self) -> Prior:
        """The prior in use: `.mean` is μ and `.weight` is C."""
        return self._page(0, 0, None).prior

    @classmethod
    def _over(cls, intake: Intake, settings: dict[str, Any]) -> "Ranker":
        store, ranker = intake.store, cls.__new__(cls)
        scoring = Scoring(store.scale, Ranking(**settings))
        scoring.check_counts_suffice(store.positive_above, store.tallies.levels)
        if store.only_sums:
            scoring.check_sums_suffice()
        ranker._start(intake, scoring)
        return ranker

    def _start(self, intake: Intake, scoring: Scoring) -> None:
        self.scale, self._intake = scoring.scale, intake
        self._view, self._refresh_at = View(intake.store, scoring), 0.0

    def _page(self, n: int, offset: int, category: Any) -> Page:
        if n < 0 or offset < 0:
            raise SettingError(f"n and offset must not be negative; they are {n} and {offset}")
        with self._intake.lock:
            return self._settled().page(n, offset, _named(category))

    def _settled(self) -> View:
        store, view = self._intake.flush(), self._view
        store.settle()
        if store.only_sums:  # Another ranker of the same votes may have brought them.
            view.scoring.check_sums_suffice()
        if (now := monotonic()) >= self._refresh_at:
            self._refresh_at = now + view.scoring.settings.refresh
            view.refresh()
        return view


def _named(category: Any) -> str | None:
    return None if category is None else id_of(category, "category").decode().strip()
