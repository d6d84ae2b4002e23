"""A store as seen under one choice of method and prior: every kind of read."""

import numpy as np

from streamrank.core.arrays import Int32s, Int64s
from streamrank.core.board import Board
from streamrank.core.events import Texts
from streamrank.core.ids import IdTable
from streamrank.core.results import Lookup, Page, Prior, Row
from streamrank.core.scan import Scan
from streamrank.core.scoring import Scoring
from streamrank.core.store import Store
from streamrank.core.sums import Sums
from streamrank.core.tallies import Stats

_KEPT_PAGES = 256
_LONGEST_KEPT = 200
_UNKNOWN = -1


class View:
    """Reads need a settled store. A `category` is a name, or None for all items."""

    def __init__(self, store: Store, scoring: Scoring) -> None:
        self.store, self.scoring = store, scoring
        self._settings = scoring.settings
        self._boards: dict[int, Board] = {}
        self._fresh: set[int] = set()  # The boards that have been read since the last refresh.
        self._held: Int64s | None = None
        self._pages: dict[tuple[int, int, str | None], Page] = {}
        self._writes = -1

    def refresh(self) -> None:
        """Move a held prior, and have each board re-keyed when it is next read."""
        self._fresh.clear()
        self._pages.clear()
        self._held = self.store.sums.rows.copy() if self._settings.hold_prior else None

    def page(self, n: int, offset: int, category: str | None) -> Page:
        if self._writes != self.store.writes or len(self._pages) > _KEPT_PAGES:
            self._writes = self.store.writes
            self._pages.clear()
        page = self._pages.get((n, offset, category))
        if page is None:
            page = self._page(n, offset, category)
            if len(page.rows) <= _LONGEST_KEPT:
                self._pages[n, offset, category] = page
        return page

    def look_up(self, item: bytes, category: str | None) -> Lookup:
        slot, board, prior = self.store.items.find(item), self.board(category), self.prior(category)
        votes = self.store.tallies.votes(slot) if slot >= 0 else 0
        if reason := board.why_off(slot):
            return Lookup(None, votes, prior, reason)
        return Lookup(self._completed([board.scan(prior).row(slot)], prior)[0], votes, prior)

    def rerank(self, items: Texts, own_prior: bool) -> Page:
        """Order the available ones of these items, in O(their number × its log)."""
        store, ids = self.store, IdTable()
        ids.intern(items)
        slots = store.items.find_all(ids.names())
        tallies = store.tallies.copy(slots)
        stats, sums = tallies.of(None), Sums.of(tallies.rows)
        prior = self.scoring.prior(sums) if own_prior and sums.votes else self.prior(None)

        # An item with too few votes is placed as one with none: no listing may vanish.
        enough = stats.n >= max(self._settings.min_votes, 1)
        scores = self.scoring.scores(Stats(stats.rows * enough[:, None]), prior)
        if store.unavailable is not None:
            scores[(slots >= 0) & store.unavailable[slots]] = -np.inf
        rows = Scan(scores, None, tallies, ids).page(0, ids.count)
        rows = [row if row.votes > 0 else row._replace(votes=0, mean=None) for row in rows]
        return Page(prior, sums.items, sums.votes, self._completed(rows, prior))

    def categories(self) -> list[str]:
        """Return the categories that have an item with a live vote, by code point."""
        numbers = self.store.categories.numbers
        return sorted(name for name in numbers if self.store.sums.items(numbers[name]))

    def board(self, category: str | None) -> Board:
        number = self._number(category)
        if number not in self._boards:
            method, min_votes = self.scoring.method, self._settings.min_votes
            self._boards[number] = Board(self.store, method, min_votes, number)
        return self._boards[number]

    def prior(self, category: str | None) -> Prior:
        return self.scoring.prior(*self.sums(category))

    def sums(self, category: str | None) -> tuple[Sums, Sums | None]:
        """Return what the prior rests on: all items, and the category if it has its own."""
        if self._settings.hold_prior and (self._held is None or not Sums(self._held[0]).votes):
            self.refresh()  # The prior of an empty board is not worth holding.
        rows = self.store.sums.rows if self._held is None else self._held
        own = self._number(category) if self._settings.category_prior == "own" else 0
        return Sums(rows[0]), Sums(rows[own]) if 0 < own < len(rows) else None

    def _page(self, n: int, offset: int, category: str | None) -> Page:
        number, prior, sums = self._number(category), self.prior(category), self.store.sums
        if number == _UNKNOWN:
            return Page(prior, 0, 0, [])
        if number not in self._fresh:
            self._fresh.add(number)
            self.board(category).refresh(prior)
        rows = self._completed(self._boards[number].page(offset, offset + n, prior), prior)
        return tuple.__new__(Page, (prior, sums.items(number), sums.votes(number), rows))

    def _number(self, category: str | None) -> int:
        return 0 if category is None else self.store.categories.numbers.get(category, _UNKNOWN)

    def _completed(self, rows: list[Row], prior: Prior) -> list[Row]:
        """Give rows their intervals and names, if they are to have any."""
        store, chance = self.store, self._settings.interval
        if not (rows and (chance or store.has_names)):
            return rows
        slots: Int32s = store.items.find_all(Texts.of([row.item.encode() for row in rows]))
        lows = highs = [None] * len(rows)
        if chance:
            ends = self.scoring.bounds(store.tallies.copy(slots).of(None), prior, chance)
            lows, highs = (end.tolist() for end in ends)
        more = zip(lows, highs, map(store.display_name, slots.tolist()), strict=True)
        return [Row._make(row[:5] + rest) for row, rest in zip(rows, more, strict=True)]
