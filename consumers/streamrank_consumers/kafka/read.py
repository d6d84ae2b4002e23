"""Read every partition of some Kafka topics, each committed record once.

The prior is global, so one ranker needs all partitions: they are assigned, never subscribed to.
Offsets are ours. Each batch carries the position after it, which its reader adopts as it folds.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiokafka import TopicPartition
from msgspec.structs import replace

from streamrank_consumers.batch import Batch
from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.cut import cut
from streamrank_consumers.kafka.frames import Frames
from streamrank_consumers.kafka.gather import Gathered
from streamrank_consumers.kafka.link import GRACE_MS, Link, Poll
from streamrank_consumers.kafka.review import LossError, summary
from streamrank_consumers.position import Position
from streamrank_consumers.source import VALUES, Needs, Source

_IDLE_SECONDS = 0.25
_FIRST_WAIT_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 5

log = logging.getLogger("streamrank.kafka")


@asynccontextmanager
async def read_topics(
    connection: Connection,
    topics: Sequence[str],
    start: Position | None = None,
    skip_gaps: bool = False,
    needs: Needs = VALUES,
) -> AsyncIterator[Source]:
    """Stand at `start` without waiting for a broker, or else connect and stand at the oldest."""
    topics = list(dict.fromkeys(topics))
    source = _Topics(connection, topics, start or Position(), skip_gaps, needs)
    try:
        if start is None:
            await source.connect()
        else:
            source.begin()
        yield source
    finally:
        await source.close()


class _Topics:
    def __init__(
        self,
        connection: Connection,
        topics: list[str],
        position: Position,
        skip_gaps: bool,
        needs: Needs,
    ) -> None:
        self._connection, self._topics, self._skip_gaps = connection, topics, skip_gaps
        self._position, self._needs = position, needs
        self._frames = Frames(connection, needs)
        self._registry_trouble: str | None = None
        self._link: Link | None = None
        self._polling: asyncio.Task[Poll] | None = None
        self._ends: dict[TopicPartition, int] = {}
        self._trouble: str | None = None
        self._wait = 0.0
        self._grace = 0

    async def batches(self) -> AsyncIterator[Batch]:
        while True:
            polling = self._polling = self._polling or asyncio.create_task(self._poll())
            await asyncio.wait([polling], timeout=_IDLE_SECONDS)
            idle = True
            if polling.done():
                poll, self._polling = polling.result(), None
                async for batch in cut(poll, self._position, needs=self._needs):
                    async for waiting in self._await_schemas(batch):
                        yield waiting
                    batch = await self._frames.opened(batch)
                    self._position, idle = batch.position, False
                    yield batch
            if idle:
                yield Gathered(self._topics[0]).batch(self._position)

    async def _await_schemas(self, batch: Batch) -> AsyncIterator[Batch]:
        """Stand still, with empty batches, for as long as the registry does not answer."""
        wait = _FIRST_WAIT_SECONDS
        while True:
            try:
                await self._frames.look_up(batch)
            except SourceError as error:
                if str(error) != self._registry_trouble:
                    log.warning("%s; trying again", error, extra={"event": "registry down"})
                self._registry_trouble = str(error)
            else:
                self._registry_trouble = None
                return
            yield Gathered(batch.topic).batch(self._position)
            await asyncio.sleep(wait)
            wait = min(wait * 2, _LONGEST_WAIT_SECONDS)

    def lag(self, position: Position) -> int:
        behind = 0
        for (topic, number), end in self._ends.items():
            if place := position.places.get(topic, {}).get(number):
                behind += max(end - place.offset, 0)
            elif place := self._position.places[topic].get(number):
                behind += max(end - place.first, 0)
        return behind

    def trouble(self) -> str | None:
        link = self._link
        return self._trouble or self._registry_trouble or (link.silence() if link else None)

    def begin(self) -> None:
        self._trouble = f"connecting to Kafka at {self._connection.servers}"
        self._polling = asyncio.create_task(self._poll())

    async def connect(self) -> Link:
        link = self._link = Link(self._connection, self._topics)
        position, losses = await link.open(self._position, self._grace)
        if losses and not self._skip_gaps:
            self._trouble = summary(losses)
            raise LossError(
                f"{self._trouble}. Pass --skip-gaps to go on without the missing records,"
                " or a new --state to rebuild the board from what remains"
            )
        for loss in losses:
            log.warning("skipping a gap: %s", loss, extra={"event": "gap"})
        for topic in self._topics:
            if not self._grace and topic not in link.found.tombstone_life:
                log.warning("cannot read the settings of %s, to see whether it is compacted", topic)
        self._position = replace(position, gaps=(*position.gaps, *losses))
        self._ends, self._grace = link.ends, GRACE_MS
        return link

    async def close(self) -> None:
        try:
            if self._polling:
                self._polling.cancel()
                await asyncio.gather(self._polling, return_exceptions=True)
        finally:
            await self._disconnect()

    async def _poll(self) -> Poll:
        """Poll once, on as many links as it takes."""
        while True:
            try:
                link = self._link or await self.connect()
                if poll := await link.poll(self._position):
                    self._ends = link.ends
                    if self._trouble and link.has_answered():
                        if self._wait:
                            log.info("in touch with Kafka again", extra={"event": "kafka up"})
                        self._trouble, self._wait = None, 0
                    return poll
            except LossError:
                raise
            except SourceError as error:
                if str(error) != self._trouble:
                    log.warning("%s; trying again", error, extra={"event": "kafka down"})
                self._trouble = str(error)
                self._wait = min(self._wait * 2 or _FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)
            await self._disconnect()
            await asyncio.sleep(self._wait)

    async def _disconnect(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()
