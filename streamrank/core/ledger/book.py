"""Which votes count: the ledger, as moderators and a seed's cut-off leave it.

An erasure or a removal retracts the votes up to its time, and turns any that come late into
retractions. An exclusion leaves the ledger alone, so that it can be undone, and holds back deltas.
"""

import numpy as np

from streamrank.core.events import NO_TIME, RETRACT, Action, Events, Texts, iso
from streamrank.core.ledger.deltas import Deltas, joined, picked, undone
from streamrank.core.ledger.erasures import Erasures
from streamrank.core.ledger.ledger import Ledger
from streamrank.core.ledger.rulings import Moment, Rulings
from streamrank.core.tables.arrays import Bools, Int32s, State
from streamrank.core.tables.ids import IdTable
from streamrank.errors import SettingError

Recorded = tuple[Deltas, Deltas | None]
"""What changes; and what to take from a board that has the seed, because the seed holds it too."""


class Book:
    def __init__(self, items: IdTable) -> None:
        self._items = items
        self.ledger = Ledger()
        self.erasures = Erasures()
        self.rulings = Rulings()
        self.is_unused = False
        """Whether items get their totals from a topic, so that no single vote is known."""
        self._has_events = False
        self._cut_off = NO_TIME
        self._seeded = Ledger()  # The log's events up to the cut-off, which the totals hold too.

    def set_cut_off(self, time: int) -> None:
        if time not in (NO_TIME, self._cut_off):
            if self._has_events or self._cut_off != NO_TIME:
                raise SettingError("a board has one cut-off, which must come before its first vote")
            self._cut_off = time

    def record(self, events: Events, items: Int32s) -> Recorded:
        """Record votes and retractions, in O(1) each."""
        self._has_events = True
        in_seed = None if self._cut_off == NO_TIME else self._in_seed(events, items)
        if self.erasures.latest != NO_TIME or self.rulings.removed:
            events = self._without_the_gone(events, items)
        deltas = self.rulings.sifted(self.ledger.apply(events, items))
        if self.erasures and events.user:
            self._erase_again(events.user.only(events.rating == RETRACT))
        return deltas, in_seed

    def since(self, start: int) -> Deltas:
        """Return the votes that count, from a time on, in O(all votes)."""
        self.check_kept(start, "a window or a half-life")
        return self.rulings.sifted(self.ledger.since(start))

    def on(self, item: int) -> Deltas:
        """Return the votes that count for an item."""
        return self.rulings.sifted(self.ledger.on(item))

    def erase(self, user: bytes, token: bytes, time: int) -> Deltas:
        """Erase a user who is known by id, or by a token alone, or both."""
        slot = self.ledger.users.find(user)
        time = self.ledger.latest_of(user) if time == NO_TIME else time
        votes = self.ledger.retract_all(slot, time)
        self.erasures.add(token or self.erasures.token(user), time, slot if user else None)
        self._forget(user, slot)
        return undone(self.rulings.sifted(votes))

    def remove(self, item: int, time: int) -> Deltas:
        self._has_events = True  # A seed must come first, for the removal to wipe it.
        votes, time = self.ledger.remove(item, time)
        self.rulings.remove(item, time)
        return undone(self.rulings.sifted(votes))

    def exclude(self, item: int, excluded: bool, action: Action, moment: Moment) -> Deltas:
        votes = self.ledger.on(item)
        before = self.rulings.excludes(item, votes["time"])
        self.rulings.exclude(item, excluded, action, moment)
        after = self.rulings.excludes(item, votes["time"])
        return joined(undone(picked(votes, after & ~before)), picked(votes, before & ~after))

    def check(self, action: Action, time: int) -> None:
        """Raise SettingError if an action is about votes that cannot be told apart."""
        if self.is_unused and action.op not in ("hide_item", "restore_item"):
            raise SettingError(
                f"{action.op} needs single votes, and this board reads totals; do it where they "
                "are added up. Only hide_item and restore_item work here"
            )
        if action.op == "exclude_votes":
            self.check_kept(action.start, "an exclusion")
        elif action.op == "remove_item" and time != NO_TIME:
            self.check_kept(time + 1, "a removal in the past")

    def check_kept(self, start: int, who: str) -> None:
        """Raise SettingError unless every vote from `start` on is known singly."""
        until = self.ledger.anonymous.forgotten_until
        if until is not None and until >= start:
            raise SettingError(
                f"{who} needs single votes, but those with no user or vote id"
                f"{'' if until == NO_TIME else f' up to {iso(until)}'} were only added up; "
                "count them again from the start, with keep_anonymous"
            )

    def state(self) -> State:
        return {
            "has_events": self._has_events,
            "cut_off": self._cut_off,
            "ledger": self.ledger.state(),
            "seeded": self._seeded.state(),
            "erasures": self.erasures.state(),
            "rulings": self.rulings.state(),
        }

    def restore(self, state: State) -> None:
        self._has_events, self._cut_off = state["has_events"], state["cut_off"]
        self.ledger.restore(state["ledger"])
        self._seeded.restore(state["seeded"])
        self.erasures.restore(state["erasures"])
        self.rulings.restore(state["rulings"])

    def _in_seed(self, events: Events, items: Int32s) -> Deltas | None:
        # Taking away the board as it was at the cut-off, and not merely skipping its events,
        # lets a later event replace, retract or erase a vote that is inside the totals.
        early = _up_to(self._cut_off, events)
        if not early.any():
            return None
        events = events.only(early)
        events = events._replace(user=events.user and self.erasures.disguised(events.user))
        twice = undone(self._seeded.apply(events, items[early]))
        twice["sign"][self.rulings.removals(twice["item"])[0]] = 0  # Their seed is gone.
        return twice

    def _erase_again(self, retracting: Texts) -> None:
        """A retraction must not bring an erased id back."""
        for user in set(retracting.as_bytes()):
            if self.erasures.until(user) is not None:
                self._forget(user, self.ledger.users.find(user))
                self.erasures.met += 1

    def _forget(self, user: bytes, slot: int) -> None:
        until = self.erasures.until(user)
        for item, time, partition in self.ledger.forget(slot):
            if until is not None and time > until:
                self.erasures.add_retraction(
                    user, self._items.name(item).encode(), (time, partition)
                )

    def _is_retracted(self, events: Events, row: int) -> bool:
        if not events.user or (events.vote_id and events.vote_id.text(row)):
            return False
        user, item = events.user.text(row).encode(), events.item.text(row).encode()
        return self.erasures.outranks(
            user, item, (events.time.item(row), events.partition.item(row))
        )

    def _without_the_gone(self, events: Events, items: Int32s) -> Events:
        places, times = self.rulings.removals(items)
        gone = np.zeros(events.size, np.bool_)
        gone[places] = (events.time[places] <= times) & (events.time[places] != NO_TIME)
        if events.user and (erased := _up_to(self.erasures.latest, events)).any():
            times = self.erasures.times_of(events.user.only(erased), self.ledger.users)
            returned = np.flatnonzero(erased)[(times != NO_TIME) & (events.time[erased] > times)]
            erased[erased] = events.time[erased] <= times
            erased[returned] = [self._is_retracted(events, row) for row in returned.tolist()]
            if erased.any():
                self.erasures.met += 1
                events, gone = events._replace(user=events.user.blanked(erased)), gone | erased
        return events._replace(rating=np.where(gone, np.int32(RETRACT), events.rating))


def _up_to(time: int, events: Events) -> Bools:
    timed: Bools = events.time != NO_TIME
    return timed & (events.time <= time)
