"""Where a replay stops: at a time, or at an event's number."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamrank.core.arrays import Int64s
from streamrank.core.events import NO_TIME, Events
from streamrank.decode.times import time_of
from streamrank.errors import EventError, SettingError

log = logging.getLogger("streamrank")


@dataclass(frozen=True)
class Until:
    """The last moment, or the last event, that counts."""

    time: int | None = None
    """In epoch nanoseconds. Every event up to it counts, wherever it is in the log."""
    event: int | None = None
    """From 1. A record that is rejected or ignored is no event."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `TIME` or `event:N`.

        >>> Until.parse("event:12"), Until.parse("1970-01-01T00:00:01")
        (Until(time=None, event=12), Until(time=1000000000, event=None))
        """
        if (number := text.removeprefix("event:")) == text:
            return cls(time=moment(text, "until"))
        if not number.isdecimal() or len(number) > 18:
            raise SettingError(f"until: event: needs a whole number, not {number!r}")
        return cls(event=int(number))

    def check_after(self, cut_off: int) -> None:
        """Refuse to look back into a seed, whose totals cannot be taken apart."""
        if self.time is not None and self.time < cut_off:
            raise SettingError(
                f"the seed holds the votes up to {_shown(cut_off)}, so no earlier board is known"
            )

    def cut(self, parts: Iterable[Events]) -> Iterator[Events]:
        """Yield the events that count. All are read, so the stop never hides a faulty log."""
        seen = kept = 0
        for events in parts:
            keep = np.ones(events.size, np.bool_)
            if self.time is not None:
                keep = times_of(events) <= self.time
            if self.event is not None:
                keep[max(self.event - seen, 0) :] = False
            seen, kept = seen + events.size, kept + int(keep.sum())
            if keep.any():
                yield events if keep.all() else events.only(keep)
        if self.event is not None and self.event > seen:
            raise SettingError(f"cannot stop at event {self.event:,}: the log has only {seen:,}")
        if self.time is not None and seen and not kept:
            log.warning("every event is later than %s", _shown(self.time))


def moment(given: Any, name: str) -> int:
    """Return the epoch nanoseconds of the setting `name`."""
    try:
        if (time := time_of(given)) == NO_TIME:
            raise EventError(f"{given!r} is not a time")
    except EventError as error:
        raise SettingError(f"{name}: {error}") from None
    return time


def times_of(events: Events) -> Int64s:
    """Return the times of events that each must have one."""
    if (untimed := events.time == NO_TIME).any():
        item = events.item.text(int(untimed.argmax()))
        raise SettingError(
            f"an event{f' of {item!r}' if item else ''} has no time, so it is neither before nor "
            "after a time; name the times with --time, or go by an event's number or an offset"
        )
    return events.time


def _shown(time: int) -> str:
    return f"{np.datetime64(time, 'ns').astype('datetime64[s]')}Z"
