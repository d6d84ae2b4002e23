"""Write events to a Kafka topic as JSON, under the plain field names."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from aiokafka import AIOKafkaProducer
from aiokafka.errors import UnknownTopicOrPartitionError
from aiokafka.partitioner import DefaultPartitioner

from streamrank.core.events import NO_TIME, RETRACT, Events, Texts
from streamrank.scale import STEPS
from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka import connected

log = logging.getLogger("streamrank")


class _Message(msgspec.Struct, omit_defaults=True, gc=False):
    item: str | None = None
    rating: float | None = None
    user: str | None = None
    vote_id: str | None = None
    category: str | None = None
    time: str | None = None
    op: str | None = None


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
            for key, value in _encoded(part):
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


def _encoded(events: Events) -> Iterator[tuple[bytes, bytes]]:
    """Yield keys and values. A vote id is the key where there is one, as its item may change."""

    def texts(ids: Texts | None) -> list[str | None]:
        return (
            [text or None for text in ids.to_arrow().to_pylist()] if ids else [None] * events.size
        )

    retracts = events.rating == RETRACT
    moments = pa.array(events.time, pa.timestamp("ns"), mask=events.time == NO_TIME)
    iso = pc.replace_substring_regex(moments.cast(pa.string()), r" (.*?)\.?(000)*$", r"T\1Z")
    messages = map(
        _Message,
        texts(events.item),
        pa.array(events.rating / STEPS, mask=retracts).to_pylist(),
        texts(events.user),
        texts(events.vote_id),
        texts(events.category),
        iso.to_pylist(),
        ["retract" if retract else None for retract in retracts.tolist()],
    )
    for message in messages:
        yield (message.vote_id or message.item or "").encode(), msgspec.json.encode(message)
