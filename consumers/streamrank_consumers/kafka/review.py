"""Decide whether a position still fits the log, before anything more is read from it."""

import asyncio
import logging
import time
from hashlib import blake2b
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from msgspec.structs import replace

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.survey import Survey, named
from streamrank_consumers.position import Place, Position

_CHANGED = "it was recreated or cut short"

log = logging.getLogger("streamrank.kafka")


class LossError(SourceError):
    """Trying again will not help."""


class Mark(NamedTuple):
    """A partition's last counted record. Checkpoints hold these, so the recipe must not change.

    A log never gives an offset to a second record, so another record there means another log.
    """

    offset: int = -1
    time: int = -1
    digest: str = ""

    @classmethod
    def of(cls, record: Any) -> "Mark":
        digest = blake2b(digest_size=8)
        for part in record.key, record.value:
            digest.update(b"-" if part is None else b"%d:%b" % (len(part), part))
        return cls(record.offset, record.timestamp or -1, digest.hexdigest())

    @classmethod
    def parse(cls, text: str) -> "Mark":
        if not text:
            return cls()
        offset, moment, digest = text.split(":")
        return cls(int(offset), int(moment), digest)

    def __str__(self) -> str:
        return f"{self.offset}:{self.time}:{self.digest}"


def now() -> int:
    return int(time.time() * 1000)


def is_overdue(place: Place, tombstone_life: int | None, grace: int) -> bool:
    """Tell whether a tombstone written since the partition's end was seen may be gone by now."""
    if tombstone_life is None or place.ended is None:
        return False
    return now() - place.ended > max(tombstone_life, grace)


async def review(
    found: Survey, position: Position, topics: list[str], grace: int | None
) -> tuple[Position, list[str]]:
    """Return the position to read on from, with every partition, and what it would pass over.

    Tombstones are taken to last at least `grace` milliseconds; with None, for ever.
    """
    position = await _with_new_topics(found, position, topics)
    moved = bool(position.cluster and found.cluster and position.cluster != found.cluster)
    losses = []
    if moved:
        losses.append(f"this is the Kafka cluster {found.cluster}, not {position.cluster}")
    places = dict(position.places)
    for topic in topics:
        partitions = [partition for partition in found.starts if partition.topic == topic]
        old = places[topic]
        checks = (_check(found, p, old.get(p.partition), moved, grace) for p in partitions)
        places[topic] = new = {}
        for partition, (place, loss) in zip(partitions, await asyncio.gather(*checks), strict=True):
            new[partition.partition] = place
            losses += [f"{named(partition)} {loss}"] if loss else []
        gone = (number for number in old if number not in new and old[number].offset)
        losses += [f"{topic} partition {number} no longer exists" for number in gone]
    return replace(position, places=places, cluster=found.cluster or position.cluster), losses


def summary(losses: list[str]) -> str:
    more = [f"and {len(losses) - 3} more"] if len(losses) > 3 else []
    return "; ".join(losses[:3] + more)


async def _with_new_topics(found: Survey, position: Position, topics: list[str]) -> Position:
    """Start unread topics at their oldest records. What went before those is no loss."""
    places: dict[str, dict[int, Place]] = {t: {} for t in topics if not position.places.get(t)}
    history_from = position.history_from
    for partition, start in found.starts.items():
        if partition.topic not in places:
            continue
        places[partition.topic][partition.partition] = Place(start, start)
        if start:
            lost = "%s no longer holds offsets below %d, so their votes are not on the board"
            log.warning(lost, named(partition), start)
            oldest = start < found.ends[partition] and await found.record_from(partition, start)
            history_from = max(history_from or 0, (oldest and oldest.timestamp) or now())
    return replace(position, places={**position.places, **places}, history_from=history_from)


async def _check(
    found: Survey, partition: TopicPartition, place: Place | None, moved: bool, grace: int | None
) -> tuple[Place, str | None]:
    place = place or Place(0)
    start, end, mark = found.starts[partition], found.ends[partition], Mark.parse(place.mark)
    same, change = await _is_same(found, partition, mark), None
    if end < place.offset:
        change = f"ends at offset {end}, but was read up to {place.offset}: {_CHANGED}"
    elif same is False:
        change = f"has another record at offset {mark.offset} than the one read: {_CHANGED}"
    if change or (moved and not same):
        # Offsets mean nothing now. By time, a new log is read whole, and a cut one from the cut.
        offset = await found.offset_after(partition, mark.time) if mark.time >= 0 else start
        return Place(offset, offset, str(Mark(time=mark.time)), now()), change
    if place.offset < start:
        loss = f"no longer holds offsets {place.offset} to {start - 1}, which were not read yet"
        return replace(place, offset=start, ended=now()), loss
    life = found.tombstone_life.get(partition.topic)
    if place.ended is None or place.offset in (place.first, end):
        stale = place.ended is None or is_overdue(place, life, 0)
        return replace(place, ended=now()) if stale else place, None
    if grace is not None and is_overdue(place, life, grace):
        loss = (
            f"is compacted, and was last read to its end {(now() - place.ended) // 1000:,} s ago,"
            f" beyond its delete.retention.ms, so tombstones from offset {place.offset} may be gone"
        )
        return replace(place, ended=now()), loss
    return place, None


async def _is_same(found: Survey, partition: TopicPartition, mark: Mark) -> bool | None:
    """Compare the marked record, or return None if retention or compaction has removed it."""
    if not found.starts[partition] <= mark.offset < found.ends[partition]:
        return None
    record = await found.record_from(partition, mark.offset)
    return Mark.of(record) == mark if record and record.offset == mark.offset else None
