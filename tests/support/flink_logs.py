"""Logs that are hard to fold in SQL. Each record comes with its event, if it has one."""

import json
from typing import NamedTuple

from tests.support.recount import Event
from tests.support.streams import stream

SECOND = 10**9
NOON = 1_706_702_400 * SECOND
"""2024-01-31T12:00:00Z, which is also the timestamp of most records."""

BAD_IDS = '""', "null", "true", "[7]", '{"id": 7}', "1e999999999", json.dumps("é" * 513)
IDS = {
    "7": ("7", "7.0", '"7"', "70e-1", r'"\u0037"'),
    "700": ("700", "7e2", "700.00"),
    "0": ("0", "0.0", "-0.0"),
    "1.5": ("1.50", "15E-1"),
    "0.0000001": ("1e-7", "0.00000010"),
    "1" * 40: ("1" * 40, "1" * 40 + ".0"),
    **{t: (json.dumps(t),) for t in ("007", "7.0", "7 ", "true", "1E5", "é" * 512, '😀"\\\n', " ")},
}
BAD_RATINGS = "null", '""', "5.00001", "-2", '"NaN"', '"1d"', '"0x1"', '"1,000"', "[1]", '"1e999"'
STARS = {
    '" 4,5\\n"': 4.5,
    '"+2."': 2,
    '".3E1"': 3,
    "4e0": 4,
    "1.23456": 1.2346,
    "1.03125": 1.0312,
    "1.09375": 1.0938,
    "3.00004": 3,
    "3.0001": 3.0001,
    "0": None,
    "true": None,
    '"up"': None,
}
BINARY = {
    "true": 1,
    "false": 0,
    '" Up"': 1,
    '"DISLIKE"': 0,
    "-1": 0,
    '"1.0"': 1,
    "-0.0": 0,
    "0.5": None,
    "1e-30": None,
    '"yes"': None,
}
TIMES = {
    **dict.fromkeys(("1706702400", "1706702400000", '" 1706702400000000"', "1.7067024e9"), NOON),
    **dict.fromkeys(('""', "null", '"2024-01-31 12:00"', '"2024-01-31T13:30:00+01:30"'), NOON),
    **dict.fromkeys(('"2024-01-31T07:00:00-0500"', '"2024-01-31 12:00:00 UTC"'), NOON),
    "1706702400000000007": NOON + 7,
    "1706702400.25": NOON + SECOND // 4,
    '"2024-01-31T12:00:01.123456789Z"': NOON + 1_123_456_789,
    '"2024-01-31"': NOON - 43_200 * SECOND,
    "1706788800": NOON + 86_400 * SECOND,
    **dict.fromkeys(("1706788801", '"2024-02-30"', '"2023-02-29"', '"2024-01-31T25:00"'), None),
    **dict.fromkeys(('"01/02/2024"', '"soon"', "true", "[1]", "1e30", "9" * 25, '"1e9"'), None),
    **dict.fromkeys(('"1600-01-01"', "-9300000000", "299999999999", "9" * 19), None),
}


class Record(NamedTuple):
    value: bytes | None
    event: Event | None = None
    key: bytes | None = None
    logged: int = NOON


class Log:
    """Writes records under some names for the fields, with `extra` fields in each."""

    def __init__(self, scale, paths=None, extra=None, retract="retract"):
        self.binary, self.paths, self.retract = scale == "binary", paths or {}, retract
        self.extra = extra or {}
        self.low, self.high = (0, 1) if self.binary else (1, 5)

    def written(self, **fields):
        """Return a message. Each field is given as JSON."""
        parts = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in self.extra.items()]
        for role, text in fields.items():
            first, *inner = map(json.dumps, self.paths.get(role, role).split("."))
            parts.append(f"{first}: {''.join(f'{{{n}: ' for n in inner)}{text}{'}' * len(inner)}")
        return ("{" + ", ".join(parts) + "}").encode()

    def record(self, event):
        fields = {role: getattr(event, role) for role in ("item", "rating", "user", "vote_id")}
        fields |= {"time": event.time, "op": self.retract if event.rating is None else None}
        given = {role: json.dumps(value) for role, value in fields.items() if value is not None}
        return Record(self.written(**given), event._replace(time=event.time or NOON))

    def ordinary(self, rng, size):
        """Changed, moved, retracted, late, tied and anonymous votes, and tombstones."""
        ratings = [0, 1] if self.binary else [1, 2.5, 3, 4.0001, 5]
        for event in stream(rng, size, ratings, items=size // 20, users=30):
            time = NOON + (rng.randrange(20) - 10) * SECOND
            if "vote_id" not in self.paths:
                event = event._replace(vote_id=None, item=event.item or "A")
            if event.rating is None and not (event.user or event.vote_id):
                yield Record(self.record(event).value)
            elif event.rating is None and event.time is None:
                yield self._tombstone(rng, event._replace(time=time))
            else:
                yield self.record(event._replace(time=(event.time and time) or None))

    def odd(self):
        """Records at the edge of each rule. Those of one key must stay in order."""
        for name, spellings in IDS.items():
            for text in spellings:
                yield Record(self.written(item=text, rating=1), Event(name, 1))
                vote = Event("voters", 1, name, NOON)
                yield Record(self.written(item='"voters"', user=text, rating=1), vote)
        for text in BAD_IDS:
            yield Record(self.written(item=text, rating=1))
            vote = Event("voters", 1) if text in BAD_IDS[:2] else None
            yield Record(self.written(item='"voters"', user=text, rating=1), vote)
        ratings = (BINARY if self.binary else STARS) | dict.fromkeys(BAD_RATINGS)
        for text, rating in ratings.items():
            vote = None if rating is None else Event(f"rated {text}", rating)
            yield Record(self.written(item=json.dumps(f"rated {text}"), rating=text), vote)
        for text, time in TIMES.items():
            yield from self._timed(text, time)
        yield from self._malformed()

    def _timed(self, text, time):
        """It must beat a vote of one nanosecond before, and lose a tie to a later record."""
        item = f"timed {text}"
        for user, lead in ("before", 1), ("tied", 0):
            fields = {"item": json.dumps(item), "user": f'"{user}"', "time": text}
            value = self.written(**fields, rating=self.high)
            yield Record(value, time and Event(item, self.high, user, time))
            if time:
                rival = self.low if lead or self.binary else 3
                yield self.record(Event(item, rival, user, time - lead))

    def _malformed(self):
        good = self.written(item='"malformed"', user='"u"', rating=1)
        for value in b"", b"{", b"null", b"7", b"\xff\0", b"[" * 5000, b"[%b]" % good, good[:-1]:
            yield Record(value)
        for tail in b"x", b"]", b"}", b",1", b',"a":1', good:
            yield Record(good + tail)
        yield Record(good.replace(b"malformed", b"mal\xffformed"))
        yield Record(good.replace(b"malformed", rb"mal\ud800formed"))
        for op in '"erase_user"', '"remove_item"', '"erased"', '"other"', "1", "{}":
            yield Record(self.written(item='"malformed"', user='"u"', rating=1, op=op))
        for key in None, b"", b"{", b'{"item": "voters"}', b"\xff":
            yield Record(None, key=key)
        if self.extra:
            yield Record(Log("1:5", self.paths).written(item='"foreign"', rating=1))
        yield Record(self.written(item='"loud"', rating=1, op='" VOTE "'), Event("loud", 1))
        yield Record(self.written(item='"late"', rating=1), Event("late", 1), logged=2**62 * 10**6)
        # Times before 1970 keep their order.
        yield self.record(Event("old", self.high, "u", -5))._replace(event=Event("old", self.high))
        yield self.record(Event("old", self.low, "u", -6))._replace(event=None)

    def _tombstone(self, rng, event):
        if event.vote_id:
            keys = event.vote_id, json.dumps(event.vote_id), json.dumps({"id": event.vote_id})
            return Record(None, event, rng.choice(keys).encode(), event.time)
        key = json.dumps({"user": event.user, "item": event.item}).encode()
        return Record(None, None if "vote_id" in self.paths else event, key, event.time)
