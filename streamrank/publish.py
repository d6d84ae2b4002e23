"""Write events to a Kafka topic as JSON, under the plain field names."""

import logging
from collections.abc import Iterable

from streamrank.core.events import NO_TIME, Events
from streamrank.decode.encode import encoded
from streamrank_consumers.kafka import Connection, writing

log = logging.getLogger("streamrank")


async def publish(events: Iterable[Events], connection: Connection, topic: str) -> int:
    """Send the events, and return their number once the broker has them all."""
    async with writing(connection, topic, may_create=True) as writer:
        sent = untimed = 0
        for part in events:
            await writer.write(encoded(part))
            sent, untimed = sent + part.size, untimed + int((part.time == NO_TIME).sum())
        if 0 < untimed < sent:
            log.warning("%d events have no time; on Kafka they count as cast just now", untimed)
        return sent
