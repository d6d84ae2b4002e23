"""Read every partition of a Kafka topic, from its start, each committed record once.

The prior is global, so one ranker needs all partitions: they are assigned, never subscribed to.
Offsets are ours. Each batch carries the position after it, which its reader adopts as it folds.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    CorruptRecordException,
    KafkaConnectionError,
    KafkaError,
    OffsetOutOfRangeError,
)

from streamrank_consumers.batch import Batch, Position
from streamrank_consumers.errors import SourceError
from streamrank_consumers.gather import Gathered
from streamrank_consumers.unpack import hand_out_batches

_BATCH_BYTES = 4 << 20
_SLICE_SECONDS = 0.002  # The longest that the event loop is held.
_SILENT_SECONDS = 5
_STOP_SECONDS = 3

log = logging.getLogger("streamrank.kafka")


@asynccontextmanager
async def connected(client: Any, servers: str) -> AsyncIterator[Any]:
    """Run an aiokafka client, and turn its errors into ours."""
    try:
        await client.start()
        yield client
    except KafkaConnectionError as error:
        raise SourceError(f"cannot reach Kafka at {servers}: {error}") from None
    except KafkaError as error:
        raise SourceError(f"Kafka at {servers}: {error}") from None
    finally:
        # During an outage a client's stop hangs, or raises CancelledError.
        await asyncio.wait([asyncio.ensure_future(client.stop())], timeout=_STOP_SECONDS)


@asynccontextmanager
async def read_topic(servers: str, topic: str) -> AsyncIterator["Topic"]:
    """Connect, and stand at the start of `topic`."""
    consumer = AIOKafkaConsumer(
        bootstrap_servers=servers,
        client_id="streamrank",
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        check_crcs=True,
        fetch_max_wait_ms=100,  # An idle partition's long poll can hold up a busy one.
        fetch_max_bytes=16 << 20,
        max_partition_fetch_bytes=1 << 20,
        metadata_max_age_ms=5000,  # How soon new partitions are seen.
    )
    async with connected(consumer, servers):
        # Naming a missing topic in any other request would ask the broker to create it.
        if topic not in (topics := await consumer.topics()):
            known = ", ".join(sorted(topics)[:20]) or "none"
            raise SourceError(f"Kafka at {servers} has no topic {topic!r}; its topics: {known}")
        hand_out_batches(consumer)
        source = Topic(consumer, topic)
        await source.assign()
        yield source


class Topic:
    """An open topic. Get one from `read_topic`."""

    def __init__(self, consumer: AIOKafkaConsumer, name: str) -> None:
        self._consumer, self._name = consumer, name
        self._next: dict[int, int] = {}
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}

    async def batches(self) -> AsyncIterator[Batch]:
        """Yield batches for ever. While the topic is idle they are empty, a few a second."""
        while True:
            if len(self._consumer.partitions_for_topic(self._name) or ()) > len(self._next):
                with suppress(KafkaConnectionError):  # It is tried again at the next turn.
                    await self.assign()
            fetched = await self._poll()
            # Transaction markers take offsets too, so only the consumer knows how far it got.
            reached = {p: await self._consumer.position(self._partition(p)) for p in self._next}
            async for batch in self._open(fetched, reached):
                yield batch

    def lag(self, position: Position) -> int:
        """Return how many offsets lie between `position` and the last stable ones known."""
        behind = 0
        for number, start in self._starts.items():
            end = self._consumer.last_stable_offset(self._partition(number))
            self._ends[number] = end = self._ends[number] if end is None else end
            behind += max(end - position.get(number, start), 0)
        return behind

    def in_touch(self) -> bool:
        """Tell whether every partition has answered lately. Silence alone looks like idleness."""
        polls = (self._consumer.last_poll_timestamp(self._partition(p)) for p in self._next)
        return time.time() - min(poll or 0 for poll in polls) / 1000 < _SILENT_SECONDS

    async def assign(self) -> None:
        """Take every partition, starting new ones at their oldest record."""
        if not self._next:  # The consumer follows the metadata only of topics assigned to it.
            self._consumer.assign([self._partition(0)])
            await self._consumer.beginning_offsets([self._partition(0)])
        numbers = self._consumer.partitions_for_topic(self._name)
        new = [self._partition(number) for number in sorted(numbers - self._next.keys())]
        starts = await self._consumer.beginning_offsets(new)
        ends = await self._consumer.end_offsets(new)
        for partition in new:
            number, start = partition.partition, starts[partition]
            self._next[number] = self._starts[number] = start
            self._ends[number] = ends[partition]
            if start:
                lost = "%s no longer holds offsets below %d, so their votes are not on the board"
                log.warning(lost, self._place(number), start)
        self._consumer.assign([self._partition(number) for number in self._next])
        self._seek()  # Assigning forgets every position.

    async def _poll(self) -> Any:
        try:
            return await self._consumer.getmany(timeout_ms=250)
        except OffsetOutOfRangeError as error:
            [(partition, offset)] = error.args[0].items()
            raise SourceError(
                f"{self._place(partition.partition)} no longer holds offset {offset}, which was not"
                " read yet: it expired or the topic was cut. Start again to rank what remains"
            ) from None
        except KafkaError as error:
            if not (error.retriable or isinstance(error, CorruptRecordException)):
                raise
            log.warning("reading again after an error: %s", error)
            self._seek()  # The failed call dropped what it had taken from other partitions.
            await asyncio.sleep(1)
            return {}

    async def _open(
        self, fetched: Mapping[Any, list[Any]], reached: Position
    ) -> AsyncIterator[Batch]:
        """Cut fetched record batches into batches of ours. The last has the position `reached`."""
        gathered, pause_at = Gathered(self._name), time.monotonic() + _SLICE_SECONDS
        for partition, record_batches in fetched.items():
            number = partition.partition
            record_batches.reverse()
            while record_batches:
                record_batch = record_batches.pop()  # Let it go: opened, it may be large.
                gathered.add(number, record_batch, self._next[number])
                self._next[number] = max(self._next[number], record_batch.next_offset)
                if gathered.nbytes + gathered.size >= _BATCH_BYTES:
                    yield gathered.batch(dict(self._next))
                    gathered = Gathered(self._name)
                if time.monotonic() >= pause_at:
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + _SLICE_SECONDS
        self._next.update(reached)
        yield gathered.batch(dict(self._next))

    def _seek(self) -> None:
        for number, offset in self._next.items():
            self._consumer.seek(self._partition(number), offset)

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._name, number)

    def _place(self, number: int) -> str:
        return f"{self._name} partition {number}"
