"""Write events to a Kafka topic as JSON, under the plain field names."""

import logging
from collections.abc import Iterable
from contextlib import AsyncExitStack

from streamrank.core.events import NO_TIME, Events
from streamrank.decode.encode import encoded
from streamrank.errors import SettingError
from streamrank.files.moderation import is_moderation
from streamrank_consumers.kafka import Connection, writing

log = logging.getLogger("streamrank")


async def publish(
    events: Iterable[Events], connection: Connection, topic: str, moderation_topic: str | None
) -> int:
    """Send the events, and return their number once the broker has them all."""
    async with AsyncExitStack() as stack:
        votes, *moderation = [
            await stack.enter_async_context(writing(connection, name, may_create=True))
            for name in filter(None, (topic, moderation_topic))
        ]
        sent = untimed = 0
        for part in events:
            sent, untimed = sent + part.size, untimed + int((part.time == NO_TIME).sum())
            if not moderation:
                check_votes_only(part)
            elif (special := is_moderation(part)).any():
                if part.action is not None:  # What stands for an erased event is not sent.
                    await moderation[0].write(encoded(part.only(part.action.astype(bool))))
                part = part.only(~special)
            await votes.write(encoded(part))
        if 0 < untimed < sent:
            log.warning("%d events have no time; on Kafka they count as cast just now", untimed)
        return sent


def check_votes_only(events: Events) -> None:
    if is_moderation(events).any():
        raise SettingError(
            "the log has moderation events, which a server rejects on a topic of votes; "
            "name a topic for them with --moderation-topic"
        )
