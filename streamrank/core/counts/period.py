"""The votes that count at a time: those up to it, and inside any window.

A vote is added when the clock reaches it, and taken away when the window's start passes it. A
retraction's delta has the time of its vote, so the two come and go together. None of this is
saved: it is made from the ledger when it is first read.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from streamrank.core.counts.agenda import Agenda
from streamrank.core.counts.count import Count
from streamrank.core.events import NO_TIME, iso
from streamrank.core.ledger.book import Book
from streamrank.core.ledger.deltas import Deltas, picked, undone
from streamrank.settings import Ranking
from streamrank.settings.durations import CALENDAR, nanoseconds

_EARLIEST = NO_TIME + 1
_SLACK = 65_536


class Period:
    """The clock is given to it. It is asleep, and costs nothing, until `start`."""

    def __init__(self, settings: Ranking, count: Count, book: Book) -> None:
        self.count, self.awake = count, False
        self._window, self._zone, self._book = settings.window, ZoneInfo(settings.time_zone), book
        self._now = self._start = 0
        self._coming, self._going = Agenda(), Agenda()

    def start_at(self, now: int) -> int:
        """Return the first time that counts."""
        if self._window is None:
            return _EARLIEST
        if self._window not in CALENDAR:
            return max(now - nanoseconds(self._window) + 1, _EARLIEST)
        day = datetime.fromtimestamp(now // 10**9, self._zone).date()
        past = {"day": 0, "week": day.weekday(), "month": day.day - 1}[self._window]
        midnight = datetime.combine(day - timedelta(past), datetime.min.time(), self._zone)
        return int(midnight.timestamp()) * 10**9

    def start(self, now: int, items: int) -> None:
        """Count from the ledger, in O(all votes). No write may be under way."""
        self._sleep()
        votes = self._book.since(self.start_at(now))
        self.count.tallies.make_room(items)
        self.count.clear()
        self._set_time(now)
        self.awake = True
        self.add(votes)

    def move_to(self, now: int) -> bool:
        """Move on, in O(votes that come or go). Return False if it must `start` instead."""
        if not self.awake or now < self._now:
            return False
        if now > self._now:
            before = self._start
            self._set_time(now)
            if self._start < before:  # Summer time can end just after midnight.
                return False
            if (expired := self._going.before(self._start)) is not None:
                self.count.add(undone(expired))
            if (due := self._coming.before(now + 1)) is not None:
                self.add(due)
        return True

    def add(self, deltas: Deltas) -> None:
        times = deltas["time"]
        if not (counted := (times >= self._start) & (times <= self._now)).all():
            self._coming.add(picked(deltas, times > self._now))
            deltas = picked(deltas, counted)
        self.count.add(deltas)
        if self._window:
            self._going.add(deltas)
        kept = max(self._coming.size + self._going.size, self.count.tallies.cells)
        if kept > 2 * len(self._book.ledger) + _SLACK:
            self._sleep()  # Nobody reads it, or votes keep changing. Starting again is cheaper.

    def _set_time(self, now: int) -> None:
        self._now, self._start = now, self.start_at(now)
        self.count.set_time(now)
        self.count.as_of = iso(now)
        if self._window:  # A rolling window begins just after the time that it shows.
            self.count.since = iso(max(self._start - (self._window not in CALENDAR), _EARLIEST))

    def _sleep(self) -> None:
        self.awake, self._coming, self._going = False, Agenda(), Agenda()
