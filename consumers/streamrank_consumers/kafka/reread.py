"""Read again what a position covers, for a recount."""

import logging
from collections.abc import AsyncIterator

from aiokafka import TopicPartition
from msgspec.structs import replace

from streamrank_consumers.batch import Batch
from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.cut import cut
from streamrank_consumers.kafka.frames import Frames
from streamrank_consumers.kafka.link import Link
from streamrank_consumers.kafka.review import summary
from streamrank_consumers.kafka.survey import named
from streamrank_consumers.position import Place, Position
from streamrank_consumers.source import VALUES, Needs

log = logging.getLogger("streamrank.kafka")


async def reread(
    connection: Connection, until: Position, needs: Needs = VALUES
) -> AsyncIterator[Batch]:
    """Yield the records from each `Place.first` up to its `offset`. Any fault is a SourceError."""
    if until.gaps:
        raise SourceError(f"cannot read again across a skipped gap: {summary(list(until.gaps))}")
    stops = {
        TopicPartition(topic, number): place.offset
        for topic, places in until.places.items()
        for number, place in places.items()
        if place.first < place.offset
    }
    if not stops:
        return
    link = Link(connection, sorted({partition.topic for partition in stops}))
    frames = Frames(connection, needs)
    try:
        position = await _rewound(link, until, stops)
        while not position.reaches(stops):
            link.keep_to(p for p, stop in stops.items() if not position.reaches({p: stop}))
            if not (poll := await link.poll(position)):
                raise SourceError("the topics changed while they were being read again")
            async for batch in cut(poll._replace(ended={}), position, stops, needs):
                position = batch.position
                yield await frames.opened(batch)
    finally:
        await link.close()


async def _rewound(link: Link, until: Position, stops: dict[TopicPartition, int]) -> Position:
    position, losses = await link.open(until, None)
    places = {
        topic: {number: Place(place.offset, place.first) for number, place in old.items()}
        for topic, old in position.places.items()
    }
    expired = []
    for partition in stops:
        topic, number = partition
        first = until.places[topic][number].first
        places[topic][number] = Place(first, first)
        if first < (start := link.found.starts.get(partition, 0)):
            expired.append(f"{named(partition)} no longer holds offsets {first} to {start - 1}")
    if expired or losses:
        raise SourceError(f"cannot read the log again: {summary(expired or losses)}")
    for topic, life in link.found.tombstone_life.items():
        if life is not None:
            log.warning("%s is compacted, so some of its records may be gone", topic)
    return replace(position, places=places)
