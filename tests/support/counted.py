"""Which votes of a log count, and for how much. It shares no code with streamrank.

Moderation is a filter over the whole log, so no order of arrival enters into it, but for ties and
for events with no time.
"""

import math
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tests.support.formulas import Faded, exact

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
FAINTEST = 200


def winners(keyed_events):
    """Return the latest event of each key. One with no time takes that of the one before it."""
    latest = {}
    for key, event in keyed_events:
        held = latest[key][0] if key in latest else (-math.inf, event.partition)
        moment = held if event.time is None else (event.time, event.partition)
        if moment >= held:
            inherits = event.time is None and held[0] > -math.inf
            latest[key] = moment, event._replace(time=held[0]) if inherits else event
    return [event for _, event in latest.values()]


def live_votes(events):
    keyed = (
        (event.vote_id or (event.user, event.item) if event.user or event.vote_id else at, event)
        for at, event in enumerate(events)
    )
    return [event for event in winners(keyed) if event.rating is not None]


def counted_votes(events):
    """Return the live votes that moderation leaves."""
    rulings = [(at, event) for at, event in enumerate(events) if hasattr(event, "op")]
    if not rulings:
        return live_votes(events)
    votes = [(at, event) for at, event in enumerate(events) if not hasattr(event, "op")]
    gone = {at for ruling in rulings for at in _wiped(votes, *ruling)}
    left = live_votes([vote._replace(rating=None) if at in gone else vote for at, vote in votes])
    ranges = [ruling for _, ruling in rulings if ruling.op.endswith("_votes")]
    return [vote for vote in left if not _is_excluded(vote, ranges)]


def hidden_items(events):
    rulings = [e for e in events if getattr(e, "op", "") in ("hide_item", "restore_item")]
    return {last.item for last in winners((e.item, e) for e in rulings) if last.op == "hide_item"}


def _wiped(votes, place, ruling):
    """Return the places of the votes that an erasure or a removal turns into retractions."""
    field = {"erase_user": "user", "remove_item": "item"}.get(ruling.op)
    own = [(at, v.time) for at, v in votes if field and getattr(v, field) == getattr(ruling, field)]
    until = ruling.time
    if until is None:
        until = max((t for at, t in own if at < place and t is not None), default=-math.inf)
    return [at for at, time in own if (at < place if time is None else time <= until)]


def _is_excluded(vote, rulings):
    time = -math.inf if vote.time is None else vote.time
    covering = [
        (vote.item, ruling)
        for ruling in rulings
        if ruling.item == vote.item
        and (ruling.votes_from is None or ruling.votes_from <= time)
        and (ruling.votes_until is None or time < ruling.votes_until)
    ]
    return any(last.op == "exclude_votes" for last in winners(covering))


def seconds(duration):
    return int(duration[:-1]) * UNITS[duration[-1]]


class Timing(NamedTuple):
    """A board's settings of time, and its clock."""

    now: int | None = None
    window: str | None = None
    time_zone: str = "UTC"
    half_life: str | None = None

    @classmethod
    def taken_from(cls, settings):
        return cls(**{name: settings.pop(name) for name in cls._fields if name in settings})

    def ratings(self, votes):
        """Return the item and the rating of each vote that counts now."""
        if self.window or self.half_life:
            votes = [v for v in votes if v.time is not None and self._holds(v.time)]
        if not (self.half_life and votes):
            return [(vote.item, exact(vote.rating)) for vote in votes]
        own = {vote.item: vote.time for vote in sorted(votes, key=lambda vote: vote.time)}
        newest, span = max(own.values()), seconds(self.half_life)

        def weight(vote):
            gaps = self.now - newest, newest - own[vote.item]
            age = sum(min(gap / span, FAINTEST) for gap in gaps)
            return Fraction(0.5**age) * Fraction(
                0.5 ** min((own[vote.item] - vote.time) / span, 99)
            )

        return [(vote.item, Faded(exact(vote.rating), weight(vote))) for vote in votes]

    def _holds(self, time):
        if time > self.now or not self.window:
            return time <= self.now
        if self.window not in ("day", "week", "month"):
            return self.now - time < seconds(self.window)
        name = {"day": "%F", "week": "%G %V", "month": "%Y %m"}[self.window]
        then, now = (datetime.fromtimestamp(t, ZoneInfo(self.time_zone)) for t in (time, self.now))
        return then.strftime(name) == now.strftime(name)
