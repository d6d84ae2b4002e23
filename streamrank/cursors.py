"""Frozen copies of a board, and the cursors that name a place in one."""

import re
import secrets
from collections.abc import Callable, Hashable
from time import monotonic
from typing import NamedTuple

from streamrank.core.boards.view import Frozen
from streamrank.core.results import Page
from streamrank.errors import CursorError

MOST_ROWS = 10_000
MOST_COPIES = 64
LIFETIME = 600.0
"""In seconds, from the last time that a scroll began on the copy."""

_CURSOR = re.compile(r"([0-9a-f]{32})-([0-9]{1,9})")


class _Kept(NamedTuple):
    state: Hashable
    copy: Frozen
    expires: float


class Cursors:
    """The copies of one leaderboard. When there are too many, the least recently read one goes."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}

    def start(self, state: Hashable, freeze: Callable[[int], Frozen]) -> str:
        """Return a cursor at the first row of a copy, which equal states share."""
        self._expire()
        token = next((token for token, kept in self._kept.items() if kept.state == state), None)
        copy = self._kept.pop(token).copy if token else freeze(MOST_ROWS)
        token = token or secrets.token_hex(16)
        self._kept[token] = _Kept(state, copy, monotonic() + LIFETIME)
        if len(self._kept) > MOST_COPIES:
            del self._kept[next(iter(self._kept))]
        return f"{token}-0"

    def read(self, cursor: str, n: int) -> Page:
        self._expire()
        parts = _CURSOR.fullmatch(cursor) if isinstance(cursor, str) else None
        if not parts or parts[1] not in self._kept:
            raise CursorError("the cursor is unknown or has expired; start again with none")
        token, start = parts[1], int(parts[2])
        self._kept[token] = self._kept.pop(token)
        copy = self._kept[token].copy
        if start >= MOST_ROWS:
            raise CursorError(
                f"a cursor reaches only the first {MOST_ROWS:,} of the board's {copy.ranked:,} "
                f"rows; read on from offset {MOST_ROWS}"
            )
        stop = min(start + n, MOST_ROWS)
        following = f"{token}-{stop}" if stop < copy.ranked else None
        return copy.page(start, stop)._replace(next=following)

    def _expire(self) -> None:
        now = monotonic()
        self._kept = {token: kept for token, kept in self._kept.items() if kept.expires > now}
