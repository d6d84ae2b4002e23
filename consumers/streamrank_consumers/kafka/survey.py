"""Ask a cluster what it holds now."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    CorruptRecordException,
    IncompatibleBrokerVersion,
    KafkaConnectionError,
    for_code,
)
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.internals import client_of

_TOPIC_RESOURCE = 2


@dataclass(frozen=True)
class Survey:
    consumer: AIOKafkaConsumer
    cluster: str
    starts: dict[TopicPartition, int]
    ends: dict[TopicPartition, int]
    """The last stable offsets."""
    tombstone_life: dict[str, int | None]
    """In milliseconds; None for a topic that is not compacted. Absent if we may not ask."""

    async def record_from(self, partition: TopicPartition, offset: int) -> Any:
        """Return the first record of any kind from `offset` on, if its batch still has one."""
        client = client_of(self.consumer)
        # However few bytes are asked for, a broker sends one whole batch.
        request = FetchRequest(0, 0, 1, 0, [(partition.topic, [(partition.partition, offset, 1)])])
        reply = await client.send(client.cluster.leader_for_partition(partition), request)
        [(_, [(_, code, *_, data)])] = reply.topics
        if code:
            raise for_code(code)(named(partition))
        batch = MemoryRecords(data or b"").next_batch()
        if batch is not None and not batch.validate_crc():
            raise CorruptRecordException(f"Invalid CRC - {named(partition)}")
        return next((record for record in batch or () if record.offset >= offset), None)

    async def offset_after(self, partition: TopicPartition, moment: int) -> int:
        """Return the offset of the first record with a later time, or else the end."""
        found = (await self.consumer.offsets_for_times({partition: moment + 1}))[partition]
        return int(found.offset) if found else self.ends[partition]


async def survey(consumer: AIOKafkaConsumer, servers: str, topics: Sequence[str]) -> Survey:
    client = client_of(consumer)
    client.set_topics(topics)
    if not await client.force_metadata_update():
        raise KafkaConnectionError("no broker answers")
    partitions = []
    for topic in topics:
        if topic in client.cluster.unauthorized_topics:
            raise SourceError(f"Kafka at {servers} does not let this user read {topic!r}")
        if not (numbers := consumer.partitions_for_topic(topic)):
            known = ", ".join(sorted(await consumer.topics())[:20]) or "none"
            raise SourceError(f"Kafka at {servers} has no topic {topic!r}; its topics: {known}")
        partitions += [TopicPartition(topic, number) for number in sorted(numbers)]
    for partition in partitions:
        if client.cluster.leader_for_partition(partition) == -1:
            raise SourceError(f"Kafka at {servers} has no leader for {named(partition)}")
    starts = await consumer.beginning_offsets(partitions)
    ends, lives = await asyncio.gather(
        consumer.end_offsets(partitions), _tombstone_lives(client, topics)
    )
    return Survey(consumer, client.cluster_id, {p: starts[p] for p in partitions}, ends, lives)


def named(partition: TopicPartition) -> str:
    return f"{partition.topic} partition {partition.partition}"


async def _tombstone_lives(client: Any, topics: Sequence[str]) -> dict[str, int | None]:
    names = ["cleanup.policy", "delete.retention.ms"]
    request = DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, names) for topic in topics])
    node = client.cluster.leader_for_partition(TopicPartition(topics[0], 0))
    try:
        reply = await client.send(node, request)
    except IncompatibleBrokerVersion:
        return {}
    lives = {}
    for code, _, _, topic, entries in reply.resources:
        settings = {name: value for name, value, *_ in entries}
        policy, life = map(settings.get, names)
        if policy and not code:
            lives[topic] = int(life) if life and "compact" in policy else None
    return lives
