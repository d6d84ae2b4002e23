"""Commit our offsets to a consumer group, for the usual lag tools. They are never read back.

This has a client of its own, so that no trouble with the group can hold up reading.
"""

import asyncio
import logging
from collections.abc import Callable

from aiokafka import AIOKafkaConsumer, TopicPartition

from streamrank_consumers.batch import Position
from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka import connected

_EVERY_SECONDS = 2
_RETRY_SECONDS = 30

log = logging.getLogger("streamrank.kafka")


async def report(servers: str, topic: str, group: str, position: Callable[[], Position]) -> None:
    """Report `position()` until cancelled."""
    while True:
        await asyncio.sleep(_EVERY_SECONDS)
        partitions = [TopicPartition(topic, number) for number in position()]
        if not partitions:
            continue
        client = AIOKafkaConsumer(
            bootstrap_servers=servers, group_id=group, enable_auto_commit=False
        )
        client.assign(partitions)  # Only once: its coordinator does not survive a second time.
        client.pause(*partitions)
        try:
            async with connected(client, servers):
                while len(offsets := position()) == len(partitions):
                    await client.commit({each: offsets[each.partition] for each in partitions})
                    await asyncio.sleep(_EVERY_SECONDS)
        except SourceError as error:
            log.warning("could not report offsets to the group %s: %s", group, error)
            await asyncio.sleep(_RETRY_SECONDS)
