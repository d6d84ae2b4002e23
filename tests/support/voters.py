"""Events that can be told apart in a log, and the checks on a server that has been through a crash.

Each event has a time of its own. That names it, and makes the board independent of their order.
"""

import itertools
import json
from collections import Counter
from datetime import datetime
from urllib.parse import quote

from streamrank.checkpoint import latest_checkpoint, write_checkpoint
from tests.support.recount import Event, assert_same, recount
from tests.support.streams import CATEGORIES, message, some_categories

ACKNOWLEDGED, UNSURE, REFUSED = "acknowledged", "unsure", "refused"

_numbers = itertools.count()


def votes(rng, size):
    """An anonymous vote, and then also new, changed, retracted and late ones."""
    events = []
    for number in itertools.islice(_numbers, size):
        time = 1_600_000_000 + (number ^ 0b1010100101)  # One to one, and out of order.
        user = f"u{number // 200 + rng.randrange(3)}" if events and rng.random() < 0.7 else None
        event = Event(f"item {int(40 * rng.random() ** 3)}", None, user, time)
        if not user or rng.random() < 0.8:
            event = event._replace(rating=rng.randint(1, 5), category=some_categories(rng))
        events.append(event)
    return tuple(events)


def post(server, events, wait=False):
    return server.request(f"/v1/events?wait={wait}", b"\n".join(map(message, events)))


def local_records(state):
    lines = (state / "events.log").read_bytes().splitlines()
    return [line for line in lines if not line.startswith(b"#")]


def stored(posts, records, whole=True):
    """Check the posts, with their outcomes, against a log's records. Return the events in it."""
    times = (datetime.fromisoformat(json.loads(record)["time"]) for record in records)
    copies, found = Counter(int(time.timestamp()) for time in times), []
    for events, outcome in posts.items():
        counts = {copies[event.time] for event in events}
        assert counts <= {0, 1}, "a post is there twice"
        assert outcome != ACKNOWLEDGED or counts == {1}, "an acknowledged post is missing"
        assert outcome != REFUSED or counts == {0}, "a refused post is there"
        assert len(counts) == 1 or not whole, "a part of a post is there"
        found += [event for event in events if copies[event.time]]
    assert len(found) == len(records), "the log holds what nobody posted"
    return found


def assert_counted(server, events, rejected=0, categories=CATEGORIES):
    status = server.status()
    counts = status["events"], status["rejected"], status["ignored"]
    assert counts == (len(events), rejected, 0), "the counts differ"
    if not events:
        assert server.top()["rows"] == []
        return
    assert_same(server.top(1000), recount(events, (1, 5)))
    for category in categories:
        _, board = server.request(f"/v1/boards/default/top?n=1000&category={quote(category)}")
        assert_same(board, recount(events, (1, 5), category=category))


def move_offset(state, topic, shift, mark=""):
    """Spoil the newest checkpoint as a faulty server would, with its checksums right."""
    path, saved = latest_checkpoint(state)
    place = saved["server"]["progress"]["position"]["places"][topic]["0"]
    place |= {"offset": place["offset"] + shift, "mark": mark}
    write_checkpoint(path, saved)
