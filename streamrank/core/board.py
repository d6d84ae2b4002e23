"""The leaderboard. Every read equals a recount under the prior that it is given.

A fold only notes which items it touched. The next read re-scores those into the head, and the
head corrects for the prior's drift. When it cannot, the board is refreshed from a full scan.
"""

import numpy as np

from streamrank.core.arrays import Floats, Int32s
from streamrank.core.head import Head
from streamrank.core.ids import IdTable
from streamrank.core.methods import Method
from streamrank.core.prior import Prior
from streamrank.core.scan import Row, Scan
from streamrank.core.tallies import Stats, Tallies

HEAD_SIZE = 128
"""The fewest items that a refresh puts in the head."""

DEEPEST = 2048
"""A page that ends below this place is read from a scan, and does not enlarge the head."""

_FEW = 4
_SCANS_PER_MOVE = 256  # About this many items can be scanned in the time of one move in the head.


class Board:
    """Orders the items that have at least `min_votes` votes. It is built when first read."""

    def __init__(self, tallies: Tallies, ids: IdTable, method: Method, min_votes: float) -> None:
        self._tallies, self._ids, self._method = tallies, ids, method
        self._min_votes = max(min_votes, 1)
        self._size = HEAD_SIZE
        self._head: Head | None = None
        self._touched: list[Int32s] = []
        self._backlog = 0
        self._last_scan: tuple[Prior, Scan] | None = None

    def touch(self, slots: Int32s) -> None:
        """Note that the tallies of these items have changed, in O(1)."""
        self._last_scan = None
        if self._head is not None and len(slots):
            self._touched.append(slots)
            self._backlog += len(slots)
            if self._backlog > self._size + len(self._tallies) // 4:
                self._drop_head()

    def refresh(self, prior: Prior) -> None:
        """Re-key the board under `prior`, in O(items), unless it is keyed so already."""
        if self._head is not None and self._head.prior != prior:
            self._rebuild(prior)

    def page(self, start: int, stop: int, prior: Prior) -> list[Row]:
        """Return places `start` to `stop`, from 0: in O(touched + stop), or O(items) if deep."""
        stop = min(stop, len(self._tallies))
        if start >= stop:
            return []
        if stop <= DEEPEST:
            self._size = max(self._size, 2 * stop)
            self._catch_up()
            rows = None if self._head is None else self._head.top(stop, prior)
            if rows is None:
                rows = self._rebuild(prior).top(stop, prior)
            assert rows is not None, "a new head covers the page"
            return rows[start:]
        return self._scan(prior).page(start, stop)

    def row(self, slot: int, prior: Prior) -> Row | None:
        """Return an item's row in O(items), or None if it is off the board."""
        if self._tallies.votes(slot) < self._min_votes:
            return None
        return self._scan(prior).row(slot)

    def _catch_up(self) -> None:
        """Re-score the touched items into the head, or drop it if a scan would be cheaper."""
        head, touched = self._head, self._touched
        if head is None or not touched:
            return
        slots = touched[0] if len(touched) == 1 else np.concatenate(touched)
        self._touched, self._backlog = [], 0
        if len(slots) <= _FEW and all(self._stays_out(slot, head) for slot in slots.tolist()):
            return
        scores = self._scores(self._tallies.of(slots), head.prior)
        (moved,) = head.affected(slots, scores).nonzero()
        if len(moved) > 1:
            moved = moved[np.unique(slots[moved], return_index=True)[1]]
        if len(head) + len(moved) > 2 * self._size + len(self._tallies) // _SCANS_PER_MOVE:
            self._drop_head()
        elif len(moved):
            head.place(slots[moved], scores[moved])

    def _stays_out(self, slot: int, head: Head) -> bool:
        """The usual case after one vote, settled without the fixed cost of arrays."""
        if slot in head:
            return False
        stats = self._tallies.one(slot)
        return bool(
            stats.n < self._min_votes or self._method.score(stats, head.prior) <= head.floor
        )

    def _drop_head(self) -> None:
        self._head, self._touched, self._backlog = None, [], 0

    def _rebuild(self, prior: Prior) -> Head:
        self._drop_head()
        scan = self._scan(prior)
        self._head = Head(scan, prior, self._size, self._method, self._tallies, self._ids)
        return self._head

    def _scan(self, prior: Prior) -> Scan:
        if self._last_scan is None or self._last_scan[0] != prior:
            scores = self._scores(self._tallies.all(), prior)
            self._last_scan = prior, Scan(scores, self._tallies, self._ids)
        return self._last_scan[1]

    @np.errstate(invalid="ignore", divide="ignore")  # At 0 votes, which are masked.
    def _scores(self, stats: Stats, prior: Prior) -> Floats:
        scores = self._method.score(stats, prior)
        scores[stats.n < self._min_votes] = -np.inf
        return scores
