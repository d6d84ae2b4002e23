"""Every read of a board."""

from time import monotonic
from typing import Any, Self

from streamrank.core.events import Texts
from streamrank.core.explain import explain
from streamrank.core.results import Explanation, Lookup, Page, Prior, Row
from streamrank.core.scoring import Scoring
from streamrank.core.view import View
from streamrank.decode.columns import as_column, as_list
from streamrank.decode.validate import NO_ITEM
from streamrank.decode.values import id_of
from streamrank.errors import EventError, SettingError
from streamrank.intake import Intake
from streamrank.settings import Ranking


class Leaderboard:
    """Some votes under one method and prior. Every answer equals a recount. Thread-safe.

    A `Ranker` is one that you give votes to, and `consume` makes ones that follow a log.
    """

    def __init__(self, intake: Intake, settings: Ranking) -> None:
        store, scoring = intake.store, Scoring(intake.store.scale, settings)
        scoring.check_counts_suffice(store.positive_above, store.tallies.levels)
        if store.only_sums:
            scoring.check_sums_suffice()
        self.scale, self.settings = store.scale, settings
        self._intake, self._view, self._refresh_at = intake, View(store, scoring), 0.0

    def under(self, method: str | None = None, **settings: Any) -> Self:
        """Return a board of the same votes, now and later, with other settings, in O(1).

        Settings that are not given have their defaults, but `positive_above` stays as it is.
        """
        settings = {"positive_above": self._intake.store.positive_above} | settings
        settings["method"] = method
        return self._over(self._intake, Ranking(**settings))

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
        with self._intake.reading():
            return self._settled().rerank(Texts.of(ids), own_prior)

    def get(self, item: Any, category: Any = None) -> Row | None:
        """Return an item's row in O(items), or None if it is not on the board."""
        return self.look_up(item, category).row

    def look_up(self, item: Any, category: Any = None) -> Lookup:
        """Return `get(item)`, with the item's votes, the prior, and any reason for no row."""
        with self._intake.reading():
            return self._settled().look_up(id_of(item, "item"), _named(category))

    def explain(self, item: Any, category: Any = None) -> Explanation | None:
        """Take an item's score apart, in O(items). Return None if it has no live vote."""
        with self._intake.reading():
            return explain(self._settled(), id_of(item, "item"), _named(category))

    def categories(self) -> list[str]:
        """Return the categories that have an item with a live vote, in order."""
        with self._intake.reading():
            return self._settled().categories()

    def refresh(self) -> None:
        """Move a held prior now, instead of at the next refresh."""
        with self._intake.reading():
            self._refresh_at = 0.0
            self._settled()

    @property
    def prior(self) -> Prior:
        """The prior in use: `.mean` is μ and `.weight` is C."""
        return self._page(0, 0, None).prior

    @classmethod
    def _over(cls, intake: Intake, settings: Ranking) -> Self:
        board = cls.__new__(cls)
        Leaderboard.__init__(board, intake, settings)
        return board

    def _page(self, n: int, offset: int, category: Any) -> Page:
        if n < 0 or offset < 0:
            raise SettingError(f"n and offset must not be negative; they are {n} and {offset}")
        with self._intake.reading():
            return self._settled().page(n, offset, _named(category))

    def _settled(self) -> View:
        store, view = self._intake.store, self._view
        store.settle()
        if store.only_sums:  # Another ranker of the same votes may have brought them.
            view.scoring.check_sums_suffice()
        if (now := monotonic()) >= self._refresh_at:
            self._refresh_at = now + view.scoring.settings.refresh
            view.refresh()
        return view


def _named(category: Any) -> str | None:
    return None if category is None else id_of(category, "category").decode().strip()
