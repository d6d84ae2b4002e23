"""Commit our offsets to a consumer group, for the usual lag tools. They are never read back.

This has a client of its own, so that no trouble with the group can hold up reading.
"""

import asyncio
import logging
from collections.abc import Callable

from aiokafka import AIOKafkaConsumer, TopicPartition

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.login import connected
from streamrank_consumers.position import Position

_EVERY_SECONDS = 2
_RETRY_SECONDS = 30

log = logging.getLogger("streamrank.kafka")


async def report(connection: Connection, group: str, position: Callable[[], Position]) -> None:
    """Report `position()` until cancelled."""
    settings = {"group_id": group, "enable_auto_commit": False}
    while True:
        await asyncio.sleep(_EVERY_SECONDS)
        if not (partitions := _offsets(position()).keys()):
            continue
        try:
            async with connected(connection, AIOKafkaConsumer, False, **settings) as client:
                client.assign(list(partitions))  # Its coordinator does not survive a second time.
                client.pause(*partitions)
                while (offsets := _offsets(position())).keys() == partitions:
                    async with asyncio.timeout(_RETRY_SECONDS):
                        await client.commit(offsets)
                    await asyncio.sleep(_EVERY_SECONDS)
        except SourceError as error:
            log.warning("could not report offsets to the group %s: %s", group, error)
            await asyncio.sleep(_RETRY_SECONDS)


def _offsets(position: Position) -> dict[TopicPartition, int]:
    return {
        TopicPartition(topic, number): place.offset
        for topic, places in position.places.items()
        for number, place in places.items()
    }
