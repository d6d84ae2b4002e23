"""Follow a board's top by looking at it now and then.

A writer does nothing for followers, and nothing is queued for them. So a slow one holds up no one
and takes no memory: it gets fewer updates, each with all that changed since its last.
"""

import asyncio
from collections.abc import AsyncIterator, Callable

from streamrank.core.boards.changes import Update, between
from streamrank.core.results import Page

LOOKS_A_SECOND = 20
ROWS_A_SECOND = 100_000
"""For a whole crowd of followers, which look less often if they would need more."""


class Follower:
    def __init__(self, read: Callable[[], Page], stamp: Callable[[], object]) -> None:
        """`stamp` changes whenever the page may have. A bad argument of `read` is raised here."""
        self._read, self._stamp = read, stamp
        self._as_of, self._last = stamp(), read()

    async def looks(self, crowd: Callable[[], int] = lambda: 1) -> AsyncIterator[Update | None]:
        """Yield the top, as having all entered; then an update, or None, after each look."""
        yield Update(self._last, between([], self._last.rows))
        while True:
            share = crowd() * (len(self._last.rows) + 10) / ROWS_A_SECOND
            await asyncio.sleep(max(1 / LOOKS_A_SECOND, share))
            changes = []
            if (stamp := self._stamp()) != self._as_of:
                self._as_of, old, self._last = stamp, self._last, self._read()
                changes = between(old.rows, self._last.rows)
            yield Update(self._last, changes) if changes else None

    async def updates(self) -> AsyncIterator[Update]:
        async for update in self.looks():
            if update:
                yield update
