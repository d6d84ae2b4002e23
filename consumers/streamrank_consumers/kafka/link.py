"""One consumer, from a reviewed position to its first fault.

aiokafka gets over a lost connection or a vanished topic by fetching again at the same offsets,
whatever log is there by then. So nothing is used that it fetched after a fault: the link is
dropped, and its successor reviews the position first.
"""

import asyncio
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.internals import (
    client_of,
    halt,
    hand_out_batches,
    has_unread,
    is_fetching,
)
from streamrank_consumers.kafka.login import explained, start
from streamrank_consumers.kafka.review import is_overdue, now, review
from streamrank_consumers.kafka.survey import Survey, survey
from streamrank_consumers.position import Place, Position

GRACE_MS = 60_000  # While it runs, a tiny delete.retention.ms must not make each delay a loss.
_PAUSE_SECONDS = 2  # A topic is not recreated and regrown in less, with no fetch failing.
_REVIEW_SECONDS = 30
_SILENT_SECONDS = 5
_DEAD_SECONDS = 30

_SETTINGS: dict[str, Any] = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "check_crcs": True,
    "fetch_max_wait_ms": 100,  # An idle partition's long poll can hold up a busy one.
    "fetch_max_bytes": 16 << 20,
    "max_partition_fetch_bytes": 1 << 20,
    "metadata_max_age_ms": 5000,  # How soon new partitions are seen.
}


class Poll(NamedTuple):
    fetched: Mapping[TopicPartition, list[Any]]
    """Record batches."""
    reached: Mapping[TopicPartition, int]
    """Transaction markers take offsets too, so only the consumer knows how far it got."""
    ended: Mapping[TopicPartition, int]
    """New values of `Place.ended`."""


class Link:
    """Its methods raise SourceError, after which it is good only for closing."""

    found: Survey
    ends: dict[TopicPartition, int]

    def __init__(self, connection: Connection, topics: list[str]) -> None:
        self._connection, self._topics = connection, topics
        self._consumer: Any = None
        self._partitions: list[TopicPartition] = []
        self._asked: dict[TopicPartition, int] = {}
        self._trusted = time.monotonic()

    async def open(self, position: Position, grace: int | None) -> tuple[Position, list[str]]:
        """Connect, and return what `review` makes of the position."""
        with explained(self._connection):
            self._consumer = await start(self._connection, AIOKafkaConsumer, **_SETTINGS)
            hand_out_batches(self._consumer)
            position, losses = await self._review(position, grace)
        self._consumer.assign(partitions := list(self.found.starts))
        for partition in partitions:
            self._consumer.seek(partition, _place(position, partition).offset)
        self._asked, self._partitions = dict.fromkeys(partitions, now()), partitions
        return position, losses

    async def close(self) -> None:
        consumer, self._consumer, self._partitions = self._consumer, None, []
        if consumer:
            await halt(consumer)

    def keep_to(self, partitions: Iterable[TopicPartition]) -> None:
        """Stop fetching all others."""
        kept = list(partitions)
        self._consumer.pause(*set(self._partitions).difference(kept))
        self._partitions = kept

    def has_answered(self) -> bool:
        return all(map(self._consumer.last_poll_timestamp, self._partitions))

    def silence(self, limit: float = _SILENT_SECONDS) -> str | None:
        """Say so if a partition has not answered lately. Silence alone looks like idleness."""
        consumer, partitions = self._consumer, self._partitions
        polls = [
            max(consumer.last_poll_timestamp(partition) or 0, self._asked[partition])
            for partition in partitions
            if consumer and not has_unread(consumer, partition)
        ]
        if (seconds := (now() - min(polls, default=now())) / 1000) < limit:
            return None
        return f"Kafka at {self._connection.servers} has been silent for {seconds:.0f} s"

    async def poll(self, position: Position) -> Poll | None:
        """Fetch what follows `position`, or return None if a new link has to look at it first."""
        with explained(self._connection):
            poll = await self._fetch(position)
            if self._is_outdated(position):
                return None
            in_touch = not self.silence()
            if time.monotonic() - self._trusted > _PAUSE_SECONDS and (in_touch or poll.reached):
                _, losses = await self._review(position, None)
                if losses or self._is_outdated(position):
                    return None
            elif in_touch:
                self._trusted = time.monotonic()
            elif silence := self.silence(_DEAD_SECONDS):
                raise SourceError(silence)
            return poll

    async def _fetch(self, position: Position) -> Poll:
        consumer = self._consumer
        places = {partition: _place(position, partition) for partition in self._partitions}
        for partition, place in places.items():
            if await consumer.position(partition) != place.offset:  # A poll was not used up.
                consumer.seek(partition, place.offset)
        fetched = await consumer.getmany(timeout_ms=200)  # With none, it never yields to the loop.
        if fault := client_of(consumer).fault:
            raise fault
        if not is_fetching(consumer):
            raise SourceError(f"the client of Kafka at {self._connection.servers} stopped fetching")
        reached, ended = {}, {}
        for partition, place in places.items():
            if (offset := await consumer.position(partition)) != place.offset:
                reached[partition], self._asked[partition] = offset, now()
            if (end := consumer.last_stable_offset(partition)) is None:
                continue
            self.ends[partition], heard = end, consumer.last_poll_timestamp(partition)
            # An idle position changes seldom, since each change is worth a checkpoint.
            life = self.found.tombstone_life.get(partition.topic)
            due = life is not None and heard - (place.ended or 0) > min(life // 10, 60_000)
            if offset >= end and (due or partition in reached):
                ended[partition] = heard
        return Poll(fetched, reached, ended)

    async def _review(self, position: Position, grace: int | None) -> tuple[Position, list[str]]:
        async with asyncio.timeout(_REVIEW_SECONDS):
            self.found = await survey(self._consumer, self._connection.servers, self._topics)
            self.ends = dict(self.found.ends)
            result = await review(self.found, position, self._topics, grace)
        self._trusted = time.monotonic()
        return result

    def _is_outdated(self, position: Position) -> bool:
        for topic in self._topics:
            places, life = position.places[topic], self.found.tombstone_life.get(topic)
            if len(self._consumer.partitions_for_topic(topic) or ()) > len(places):
                return True
            if any(is_overdue(place, life, GRACE_MS) for place in places.values()):
                return True
        return False


def _place(position: Position, partition: TopicPartition) -> Place:
    return position.places[partition.topic][partition.partition]
