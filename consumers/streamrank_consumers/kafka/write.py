"""Write to a topic: idempotently, acknowledged by every replica, and partitioned by key."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache

from aiokafka import AIOKafkaProducer
from aiokafka.errors import UnknownTopicOrPartitionError
from aiokafka.partitioner import murmur2

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.login import connected
from streamrank_consumers.source import Sink

_APPEND_SECONDS = 10
_BATCH_SECONDS = 60
_RECORD_BYTES = 1_000_000  # Just under what a broker takes by default.

Record = tuple[bytes, bytes]
Offsets = Mapping[tuple[str, int], int]


@asynccontextmanager
async def writing(
    connection: Connection, topic: str, may_create: bool = False
) -> AsyncIterator["Writer"]:
    """Connect a writer, which lasts until its first fault."""
    settings = {"enable_idempotence": True, "acks": "all", "max_batch_size": 1 << 18}
    async with connected(connection, AIOKafkaProducer, may_create, **settings) as producer:
        missing = SourceError(f"Kafka at {connection.servers} has no topic {topic!r}; create it")
        if not may_create and await producer.client.set_topics([topic]):
            cluster = producer.client.cluster
            if topic not in cluster.topics() | cluster.unauthorized_topics:
                raise missing
        try:
            await producer.partitions_for(topic)
        except UnknownTopicOrPartitionError:
            raise missing from None
        yield Writer(producer, topic)


class Writer:
    def __init__(self, producer: AIOKafkaProducer, topic: str) -> None:
        self._producer, self._topic = producer, topic
        self._hash = lru_cache(1 << 18)(lambda key: murmur2(key) & 0x7FFFFFFF)  # As Java's client.

    async def write(self, *groups: Iterable[Record]) -> list[Offsets]:
        """Send groups of records in order, and return the offsets after each group."""
        count, hashed = len(await self._producer.partitions_for(self._topic)), self._hash
        shares: dict[int, list[Record]] = defaultdict(list)
        lasts = []
        for group in groups:
            last = {}
            for record in group:
                share = shares[number := hashed(record[0]) % count]
                last[number] = len(share)
                share.append(record)
            lasts.append(last)
        sending = [asyncio.create_task(self._send(*share)) for share in shares.items()]
        try:
            offsets = dict(zip(shares, await asyncio.gather(*sending), strict=True))
        finally:
            for task in sending:
                task.cancel()
        return [{(self._topic, n): offsets[n][at] + 1 for n, at in last.items()} for last in lasts]

    async def _send(self, partition: int, records: list[Record]) -> list[int]:
        """Return the records' offsets. Batches are filled by hand: `send` is much slower."""
        offsets: list[int] = []
        while (sent := len(offsets)) < len(records):
            batch = self._producer.create_batch()
            for at in range(sent, len(records)):
                key, value = records[at]
                if batch.append(key=key, value=value, timestamp=None) is None:
                    break
            size = batch.record_count()
            async with asyncio.timeout(_BATCH_SECONDS):  # The producer would try for ever.
                sending = await self._producer.send_batch(batch, self._topic, partition=partition)
                first = (await sending).offset
            offsets += range(first, first + size)
        return offsets


@asynccontextmanager
async def write_topic(connection: Connection, topic: str) -> AsyncIterator[Sink]:
    """Give a sink that connects when it is first used, and again after each fault."""
    sink = _Appender(connection, topic)
    try:
        yield sink
    finally:
        await sink.close()


class _Appender:
    """Appends that arrive while one round is under way go out together in the next."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        self._waiting: dict[asyncio.Future[Offsets], Sequence[Record]] = {}
        self._arrived = asyncio.Event()
        self._worker: asyncio.Task[None] | None = None

    async def append(self, records: Sequence[Record]) -> Offsets:
        """After a SourceError, the records may or may not be in the topic."""
        if not records:
            return {}
        if max(len(key) + len(value) for key, value in records) > _RECORD_BYTES:
            raise SourceError(f"a record for Kafka may have at most {_RECORD_BYTES:,} bytes")
        reply: asyncio.Future[Offsets] = asyncio.get_running_loop().create_future()
        self._waiting[reply] = records
        self._arrived.set()
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await asyncio.wait_for(reply, _APPEND_SECONDS)
        except TimeoutError:
            raise SourceError(f"Kafka at {self._connection.servers}: no answer in time") from None
        finally:
            self._waiting.pop(reply, None)

    async def close(self) -> None:
        self._fail(f"stopped writing to {self._topic}")
        if self._worker:
            self._worker.cancel()
            await asyncio.wait([self._worker])

    async def _work(self) -> None:
        try:
            async with writing(self._connection, self._topic) as writer:
                while await self._arrived.wait():
                    self._arrived.clear()
                    taken = {r: records for r, records in self._waiting.items() if not r.done()}
                    async with asyncio.timeout(_APPEND_SECONDS):
                        results = await writer.write(*taken.values())
                    for reply, offsets in zip(taken, results, strict=True):
                        if not reply.done():
                            reply.set_result(offsets)
        except SourceError as error:
            self._fail(str(error))

    def _fail(self, cause: str) -> None:
        for reply in self._waiting:
            if not reply.done():
                reply.set_exception(SourceError(cause))
