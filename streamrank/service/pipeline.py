"""Consume a source into a ranker.

The event loop reads short batches, and answers requests in between. One writer thread decodes
and folds them, mostly outside the GIL, and moves the position in the same step.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any, NamedTuple, Protocol

from streamrank.core import jit
from streamrank.decode.mapping import Mapping
from streamrank.decode.validate import Decoded, validate
from streamrank.ranker import Ranker
from streamrank.scale import Scale
from streamrank_consumers.batch import Batch, Position

_QUIET_SECONDS = 5

log = logging.getLogger("streamrank")


class Source(Protocol):
    def batches(self) -> AsyncIterator[Batch]:
        """Yield batches for ever; empty ones while there is nothing new."""

    def lag(self, position: Position) -> int:
        """Return how much of the log lies after `position`."""

    def in_touch(self) -> bool:
        """Tell whether `lag` is up to date."""


class Progress(NamedTuple):
    """What the board holds."""

    position: Position
    events: int = 0
    rejected: int = 0
    ignored: int = 0


class Pipeline:
    def __init__(self, source: Source, mapping: Mapping, scale: Scale, ranker: Ranker) -> None:
        self.ranker = ranker
        self._source, self._mapping, self._scale = source, mapping, scale
        self._progress = Progress({})
        self._quiet_until = 0.0

    def position(self) -> Position:
        """Return the next records to read after those that are on the board."""
        return self._progress.position

    def status(self) -> dict[str, Any]:
        position, events, rejected, ignored = self._progress
        lag = self._source.lag(position)
        counts = {"events": events, "rejected": rejected, "ignored": ignored}
        return counts | {"lag": lag, "caught_up": lag == 0 and self._source.in_touch()}

    async def run(self) -> None:
        """Consume until cancelled, or until the source or the field names fail."""
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1) as writer:
            folding = loop.run_in_executor(writer, _load_kernels)
            async for batch in self._source.batches():
                last = self._source.lag(batch.position) == 0
                await folding
                folding = loop.run_in_executor(writer, self._fold, batch, last)
                await asyncio.sleep(0)

    def _fold(self, batch: Batch, last: bool) -> None:
        """`last` says that the log holds nothing more for now."""
        decoded = self._decode(batch, last)
        if decoded.events.size:
            self.ranker.fold(decoded.events)
        _, events, rejected, ignored = self._progress
        counts = events + decoded.events.size, rejected + len(decoded.rejects)
        self._progress = Progress(batch.position, *counts, ignored + decoded.ignored)

    def _decode(self, batch: Batch, last: bool) -> Decoded:
        found = self._mapping.apply(batch)
        if last:
            self._mapping.survey.confirm()
        decoded = validate(found, self._scale)
        if decoded.rejects and monotonic() >= self._quiet_until:
            self._quiet_until = monotonic() + _QUIET_SECONDS
            row = min(decoded.rejects)
            log.warning("rejected %s: %s", batch.where(row), decoded.rejects[row])
        return decoded


def _load_kernels() -> None:
    """Compile now, so that the first busy moment does not stall."""
    jit.expect(jit.PLAIN_ROWS)
    ranker = Ranker("binary")
    ranker.vote_many(["item"], [1], ["user"], categories=["all"])
    ranker.top(category="all")
