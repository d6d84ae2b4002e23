"""Write events to a Kafka topic as JSON, under the plain field names."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from aiokafka import AIOKafkaProducer
from aiokafka.errors import UnknownTopicOrPartitionError
from aiokafka.partitioner import DefaultPartitioner

from streamrank.core.events import NO_TIME, Events
from streamrank.decode.encode import encoded
from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka import connected

log = logging.getLogger("streamrank")


async def publish(events: Iterable[Events], servers: str, topic: str) -> int:
    """Send the events, and return their number once the broker has them all."""
    producer = AIOKafkaProducer(
        bootstrap_servers=servers,
        client_id="streamrank",
        enable_idempotence=True,
        max_batch_size=1 << 18,
    )
    async with connected(producer, servers):
        try:
            numbers = sorted(await producer.partitions_for(topic))
        except UnknownTopicOrPartitionError:
            raise SourceError(f"Kafka at {servers} has no topic {topic!r}; create it") from None
        partitioner = DefaultPartitioner()

        @lru_cache(1 << 18)
        def partition_of(key: bytes) -> int:
            return int(partitioner(key, numbers, numbers))

        sent = untimed = 0
        for part in events:
            shares = defaultdict(list)
            for key, value in encoded(part):
                shares[partition_of(key)].append((key, value))
            await asyncio.gather(*(_send(producer, topic, *share) for share in shares.items()))
            sent, untimed = sent + part.size, untimed + int((part.time == NO_TIME).sum())
        if 0 < untimed < sent:
            log.warning("%d events have no time; on Kafka they count as cast just now", untimed)
        return sent


async def _send(
    producer: AIOKafkaProducer, topic: str, partition: int, records: list[tuple[bytes, bytes]]
) -> None:
    """Send records in order, filling batches by hand: `send` is several times slower."""
    batch = producer.create_batch()
    for key, value in records:
        while batch.append(key=key, value=value, timestamp=None) is None:
            await (await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    await (await producer.send_batch(batch, topic, partition=partition))
