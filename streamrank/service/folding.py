"""Fold a live log's batches into a ranker, and move the position in the same step."""

import logging
import threading
from contextlib import AbstractContextManager
from dataclasses import replace
from time import monotonic

import msgspec
import numpy as np

from streamrank.core.events import NO_TIME, Events
from streamrank.core.ledger.book import Book
from streamrank.core.tables.arrays import State, detached
from streamrank.decode.columns import Faults
from streamrank.decode.mapping import Mapping
from streamrank.decode.names import event_names, own_names
from streamrank.decode.validate import Found, validate
from streamrank.errors import SettingError
from streamrank.ranker import Ranker
from streamrank.service.history import anonymous_cut_off
from streamrank.service.origin import Origin
from streamrank.service.rejects import DeadLetters, lengthened
from streamrank.settings import Fields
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
        self,
        ranker: Ranker,
        origin: Origin,
        progress: Progress,
        letters: DeadLetters | None = None,
        vouched: bool = False,
    ) -> None:
        """It is silent without `letters`. A `vouched` log may mix votes and moderation."""
        self._vouched = vouched
        self.ranker, self.origin, self.progress = ranker, origin, progress
        self._letters, self._cut_off = letters, anonymous_cut_off(origin.history)
        self._mappings: dict[str, Mapping] = {}
        self._totals = origin.totals_reader
        if self._totals:  # The boards refuse what the totals lack, even before the first record.
            ranker.fold(self._totals.nothing(ranker.scale))
        for topic in origin.all_topics:
            own = topic in (origin.own_topic, origin.moderation_topic)
            fields = Fields() if topic == origin.moderation_topic else origin.mapping
            names = (own_names if own else event_names)(fields)
            names = self._totals.names if self._totals and not own else names
            announce = log.info if letters and not own else log.debug
            self._mappings[topic] = mapping = Mapping(names, topic, announce)
            if own or topic in progress.trusted:
                mapping.survey.trust()
        self._folding = threading.Lock()
        self._torn = False
        self._quiet_until = 0.0
        self.gone_until = max([ranker.book.erasures.latest, *ranker.book.rulings.removed.values()])
        """No erasure or removal reaches past this time."""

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

    def still(self) -> AbstractContextManager[bool]:
        """Hold off folds, so that another thread may look into the ranker's book."""
        return self._folding

    def dead_letters(self) -> bytes:
        with self._folding:
            return self._dead_letters()

    def _dead_letters(self) -> bytes:
        return self._letters.text() if self._letters else b""

    def _count(self, batch: Batch) -> Progress:
        old, topic = self.progress, batch.topic
        found, origin = self._found(batch), self.origin
        allowed = self._vouched or topic == origin.moderation_log, topic != origin.moderation_topic
        if self._totals and topic in origin.topics:
            decoded = self._totals.validate(found, self.ranker.scale, origin.topics.index(topic))
        else:
            decoded = validate(found, self.ranker.scale, *allowed)
        events, rejects, ignored = decoded
        has_votes = events.size if events.action is None else not events.action.all()
        trusted = old.trusted | {topic} if has_votes else old.trusted
        valid = np.delete(found.rows, np.isin(found.rows, list(rejects))) if rejects else found.rows
        earliest, last_event = old.earliest_anonymous, valid[-1] if len(valid) else -1
        if (anonymous := events.anonymous()).any():
            loaded = anonymous & (events.time <= self._cut_off) & (events.time != NO_TIME)
            if (counted := anonymous & ~loaded).any():
                earliest = int(
                    events.time[counted].min(initial=2**62 if earliest is None else earliest)
                )
            if loaded.any():
                events, valid = events.only(~loaded), valid[~loaded]
                ignored += int(loaded.sum())
        refused = {int(valid[at]): reason for at, reason in self._apply(events).items()}
        self._set_aside(batch, rejects := rejects | refused)
        since = {row: reason for row, reason in rejects.items() if row > last_event}
        run = lengthened({} if last_event >= 0 else old.runs.get(topic, {}), since)
        taken = old.events + events.size - len(refused)
        counts = taken, old.rejected + len(rejects), old.ignored + ignored
        return Progress(old.position, *counts, trusted, old.runs | {topic: run}, earliest)

    def _found(self, batch: Batch) -> Found:
        mapping = self._mappings[batch.topic]
        is_new = not mapping.survey.started and batch.topic in self.origin.topics
        found = mapping.apply(batch)
        if is_new and self.origin.fields.keys().isdisjoint(("rating", "user", "vote_id")):
            mapping.survey.rule_out_totals()
        if (rank := self.origin.all_topics.index(batch.topic)) and found.partitions is not None:
            return replace(found, partitions=found.partitions | rank << _PARTITION_BITS)
        return found

    def _apply(self, events: Events) -> Faults:
        """Count events, and return why any action was refused, by its place among them."""
        refused, erased, at = {}, [], 0
        for run, action in events.between_actions():
            if reason := refusal(self.ranker.book, run):
                refused[at] = reason
            else:
                # A post to the local log shows all at once. Kafka's records have no such bond.
                for part in run.slices(_SLICE if self.origin.kafka else run.size):
                    self.ranker.fold(part)
                if action and action.op in ("erase_user", "remove_item"):
                    self.gone_until = max(self.gone_until, run.time.item())
                if action and action.op == "erase_user" and run.user and run.user.text(0):
                    erased.append(run.user.text(0))
            at += run.size
        if erased and self._letters:
            self._letters.withhold(erased)
        return refused

    def _set_aside(self, batch: Batch, rejects: Faults) -> None:
        if rejects and self._letters:
            self._letters.add(batch, rejects)
            if monotonic() >= self._quiet_until:
                self._quiet_until = monotonic() + _QUIET_SECONDS
                letter = self._letters.letter(batch, row := min(rejects), rejects[row])
                about = {"position": letter.position, "reason": letter.reason}
                log.warning("rejected %s: %s", *about.values(), extra={"event": "rejected"} | about)


def refusal(book: Book, run: Events) -> str | None:
    """Say why a part from `between_actions` cannot be counted, if it cannot."""
    try:
        if run.action is not None and run.action[0]:
            book.check(run.action[0], run.time.item())
    except SettingError as error:
        return str(error)
    return None
