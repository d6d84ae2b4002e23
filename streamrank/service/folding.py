"""Fold a live log's batches into a ranker, and move the position in the same step."""

import logging
import threading
from dataclasses import replace
from time import monotonic

import msgspec
import numpy as np

from streamrank.core.arrays import State, detached
from streamrank.core.events import NO_TIME
from streamrank.decode.mapping import Mapping
from streamrank.decode.names import event_names, own_names
from streamrank.decode.validate import Decoded, validate
from streamrank.ranker import Ranker
from streamrank.service.history import anonymous_cut_off
from streamrank.service.origin import Origin
from streamrank.service.rejects import DeadLetters, lengthened
from streamrank_consumers.batch import Batch
from streamrank_consumers.position import Position

_QUIET_SECONDS = 5
_PARTITION_BITS = 20
_SLICE = 16_384  # A read waits for at most so many events to be counted.

log = logging.getLogger("streamrank")


class Progress(msgspec.Struct, frozen=True):
    """What the board holds of the log."""

    position: Position | None = None
    events: int = 0
    rejected: int = 0
    ignored: int = 0
    trusted: frozenset[str] = frozenset()
    """The topics that have given an event, so that their field names are known to be right."""
    runs: dict[str, dict[str, int]] = {}
    """By topic, the rejects since its last event, by reason."""
    earliest_anonymous: int | None = None
    """The time of the oldest vote with no key. A later backfill must end before it."""


class Folder:
    """One thread folds. Any may read `progress`, or take a snapshot."""

    def __init__(
        self, ranker: Ranker, origin: Origin, progress: Progress, letters: DeadLetters | None = None
    ) -> None:
        """It is silent without `letters`."""
        self.ranker, self.origin, self.progress = ranker, origin, progress
        self._letters, self._cut_off = letters, anonymous_cut_off(origin.history)
        self._mappings: dict[str, Mapping] = {}
        for topic in origin.all_topics:
            own = topic == origin.own_topic
            names = (own_names if own else event_names)(origin.mapping)
            announce = log.info if letters and not own else log.debug
            self._mappings[topic] = mapping = Mapping(names, topic, announce)
            if own or topic in progress.trusted:
                mapping.survey.trust()
        self._folding = threading.Lock()
        self._torn = False
        self._quiet_until = 0.0

    def fold(self, batch: Batch, last: bool) -> None:
        """`last` says that the log holds nothing more for now."""
        with self._folding:
            self._torn = True  # If this raises, the ranker and the position may not agree.
            progress = self._count(batch) if batch.size else self.progress
            if last:
                for mapping in self._mappings.values():
                    mapping.survey.confirm()
            self.progress = msgspec.structs.replace(progress, position=batch.position)
            self._torn = False

    def snapshot(self) -> tuple[Progress, State] | None:
        """Copy the state between two folds, while reads go on. None if it must not be saved."""
        with self._folding:
            if self._torn or any(each.survey.in_doubt for each in self._mappings.values()):
                return None
            server = msgspec.to_builtins({"origin": self.origin, "progress": self.progress})
            server["rejects"] = np.frombuffer(self._dead_letters(), np.uint8)
            return self.progress, detached(self.ranker.state()) | {"server": server}

    def dead_letters(self) -> bytes:
        with self._folding:
            return self._dead_letters()

    def _dead_letters(self) -> bytes:
        return self._letters.text() if self._letters else b""

    def _count(self, batch: Batch) -> Progress:
        old, topic = self.progress, batch.topic
        (events, rejects, ignored), last_event = self._decode(batch)
        since = {row: reason for row, reason in rejects.items() if row > last_event}
        run = lengthened({} if events.size else old.runs.get(topic, {}), since)
        trusted = old.trusted | {topic} if events.size else old.trusted
        earliest = old.earliest_anonymous
        if (anonymous := events.anonymous()).any():
            loaded = anonymous & (events.time <= self._cut_off) & (events.time != NO_TIME)
            if (counted := anonymous & ~loaded).any():
                earliest = int(
                    events.time[counted].min(initial=2**62 if earliest is None else earliest)
                )
            if loaded.any():
                events, ignored = events.only(~loaded), ignored + int(loaded.sum())
        # A post to the local log shows all at once. Kafka's records have no such bond.
        for part in events.slices(_SLICE if self.origin.kafka else max(events.size, 1)):
            self.ranker.fold(part)
        counts = old.events + events.size, old.rejected + len(rejects), old.ignored + ignored
        return Progress(old.position, *counts, trusted, old.runs | {topic: run}, earliest)

    def _decode(self, batch: Batch) -> tuple[Decoded, int]:
        """Also return the row of the batch's last valid event, or -1."""
        found = self._mappings[batch.topic].apply(batch)
        if (rank := self.origin.all_topics.index(batch.topic)) and found.partitions is not None:
            found = replace(found, partitions=found.partitions | rank << _PARTITION_BITS)
        decoded = validate(found, self.ranker.scale)
        if decoded.rejects and self._letters:
            self._letters.add(batch, decoded.rejects)
            if monotonic() >= self._quiet_until:
                self._quiet_until = monotonic() + _QUIET_SECONDS
                row = min(decoded.rejects)
                about = {"position": batch.where(row), "reason": decoded.rejects[row]}
                log.warning("rejected %s: %s", *about.values(), extra={"event": "rejected"} | about)
        return decoded, next((row for row in found.rows[::-1] if row not in decoded.rejects), -1)
