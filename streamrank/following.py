"""Follow a board's top by looking at it now and then.

A writer does nothing for followers, and nothing is queued for them. So a slow one holds up no one
and takes no memory: it gets fewer updates, each with all that changed since its last.
"""

import asyncio
from collections.abc import AsyncIterator, Callable

from streamrank.core.changes import Update, between
from streamrank.core.results import Page

LOOKS_A_SECOND = 20


class Follower:
    def __init__(self, read: Callable[[], Page]) -> None:
        """It reads once now, so that a bad argument is raised here."""
        self._read, self._first = read, read()

    async def looks(self) -> AsyncIterator[Update | None]:
        """Yield the top, as having all entered; then an update, or None, after each look."""
        last = self._first
        yield Update(last, between([], last.rows))
        while True:
            await asyncio.sleep(1 / LOOKS_A_SECOND)
            old, last = last, self._read()
            changes = between(old.rows, last.rows) if old.rows != last.rows else None
            yield Update(last, changes) if changes else None

    async def updates(self) -> AsyncIterator[Update]:
        async for update in self.looks():
            if update:
                yield update
