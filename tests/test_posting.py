"""Posted events, and who may read and write."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamrank.web.guard import Guard
from tests.support.programs import board, eventually, run, running, serving
from tests.support.recount import assert_same, recount
from tests.support.streams import Decoder, message, stream

VOTE = b'{"item": "A", "rating": 5}'


@pytest.fixture(scope="module")
def server():
    with running("serve", "--scale=1:5") as server:
        yield server


def test_posted_events_equal_a_recount_and_are_visible_at_once():
    events = [each for each in stream(random.Random(0), 600, [1, 2.5, 5]) if each.time is not None]
    forms = b"\n".join, b"\r\n\n".join, lambda lines: b"[\n" + b",\n".join(lines) + b"]"
    with running("serve", "--scale=1:5", "--vote-id=vote_id") as server:
        for number, start in enumerate(range(0, len(events), 40)):
            part = events[start : start + 40]
            reply = server.request("/v1/events?wait=true", forms[number % 3](map(message, part)))
            assert reply == (200, {"accepted": len(part), "ignored": 0, "visible": True})
            assert_same(server.top(99), recount(events[: start + 40], (1, 5)))
        pretty = json.dumps({"item": "A", "rating": 5}, indent=2).encode()
        assert server.request("/v1/events", pretty) == (200, {"accepted": 1, "ignored": 0})


def test_a_refused_post_harms_no_later_one_and_an_accepted_one_is_read_back_as_sent():
    with running("serve", "--scale=1:5") as server:
        assert server.post({"item": "A", "rating": 5, "time": 1, "ts": 2})[0] == 400
        assert server.post({"item": "A", "user": "u", "op": "retract"})[0] == 200
        assert server.post({"item": "A", "rating": 5, "category": ["[True]"]})[0] == 200
        assert server.request("/v1/boards/default/categories")[1] == {"categories": ["[True]"]}


def test_a_stop_answers_the_posts_that_wait(tmp_path):
    def post_until_it_stops(_):
        statuses = []
        with suppress(OSError):
            while True:
                statuses.append(server.request("/v1/events?wait=true", VOTE)[0])
        return statuses

    with running("serve", "--scale=1:5", "--state", tmp_path) as server:
        with ThreadPoolExecutor(8) as pool:
            posters = pool.map(post_until_it_stops, range(8))
            eventually(lambda: server.status()["events"] > 100)
            server.stop()
            assert {status for statuses in posters for status in statuses} == {200}
        assert "Traceback" not in server.log()


def test_concurrent_posts_share_syncs(tmp_path):
    with running("serve", "--scale=1:5", "--state", tmp_path) as server:
        with ThreadPoolExecutor(16) as pool:
            replies = list(pool.map(lambda _: server.request("/v1/events", VOTE)[0], range(400)))
        assert (set(replies), server.settled(400)["events"]) == ({200}, 400)
    assert (tmp_path / "events.log").read_text().count("#1 ") < 400


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "the body is empty"),
        (VOTE + b"\n{", "event 2: not a valid JSON"),
        (b"[" + VOTE + b",", "the array is not valid JSON"),
        (b"[" + VOTE + b", 5]", "event 2: not a valid JSON object"),
        (VOTE + b'\n{"item": "A", "rating": 7}', "event 2: rating 7 is outside the scale"),
        (VOTE + b'\n{"item": "\xff", "rating": 5}', "UTF-8"),
        (b'{"item": "A", "rating": 5, "time": "2090-01-01"}', "over a day from now"),
        (b'{"item": "%s", "rating": 5}' % (b"x" * 10**7), "longer than 1024 bytes"),
        (b"[" * 10**6, "nested more than 128 deep"),
        (b"\n".join([VOTE] * 100_001), "at most 100,000 events"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_writes_nothing(server, body, cause):
    status, reply = server.request("/v1/events?wait=true", body)
    assert (status, server.status()["events"]) == (400, 0)
    assert cause in reply["error"]


def test_a_large_body_is_refused_unread(server):
    connection = HTTPConnection(server.url.removeprefix("http://"), timeout=10)
    connection.request("POST", "/v1/events", headers={"Content-Length": 10**10})
    reply = connection.getresponse()
    assert (reply.status, json.load(reply)) == (413, {"error": "a body holds at most 16 MB"})
    connection.close()


@pytest.mark.parametrize("copies", [1, 600])
def test_the_limit_on_nesting_is_the_same_in_any_batch(copies):
    decoder = Decoder()
    for depth, rejected in (128, 0), (128, 0), (129, copies), (129, copies):
        nest = b"[" * (depth - 1) + b"]" * (depth - 1)
        messages = [b'{"item": "\\"[", "rating": 5, "more": %s}' % nest] * copies
        assert len(decoder(messages).rejects) == rejected


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.org", "Origin": "http://example.org"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
    ids=str,
)
def test_a_foreign_page_or_caller_cannot_write(server, headers):
    assert server.request("/v1/events", VOTE, **headers)[0] == 403
    assert server.status()["events"] == 0


def test_off_loopback_a_write_needs_the_token():
    def status(guard, token):
        headers = [(b"host", b"example.org"), (b"authorization", b"Bearer " + token)]
        try:
            guard.admit_writer(Request({"type": "http", "headers": headers}))
        except HTTPException as refusal:
            return refusal.status_code
        return 200

    assert status(Guard(loopback=False), b"") == 403
    guard = Guard(loopback=False, write_token="right")
    assert [status(guard, token) for token in (b"", b"wrong\xff", b"right")] == [401, 401, 200]


def test_tokens_are_checked_and_never_written_down(tmp_path):
    reader, writer = ({"Authorization": f"Bearer {kind}-secret"} for kind in ("read", "write"))
    flags = "--read-token=read-secret", "--write-token=write-secret", "--state", tmp_path
    with running("serve", "--scale=1:5", *flags) as server:
        posts = [
            server.request("/v1/events?wait=1", VOTE, **who)[0] for who in ({}, reader, writer)
        ]
        assert posts == [401, 401, 200]
        for route in "status", "boards/default/top", "boards/default/explain?item=A":
            reads = [server.request(f"/v1/{route}", **who)[0] for who in ({}, reader, writer)]
            assert reads == [401, 200, 200]
        assert server.request("/v1/ready")[0] == 200
        assert "see --read-token" in run("top", "--url", server.url).stderr
        assert board("top", "--url", server.url, "--read-token=read-secret")["votes"] == 1
        told = str(server.request("/v1/status", **reader))
        server.stop()
        told += server.log()
    assert b"-secret" not in told.encode() + b"".join(f.read_bytes() for f in tmp_path.iterdir())


def test_with_kafka_posts_go_only_to_a_topic_of_our_own(kafka, tmp_path):
    theirs, ours = kafka.topic(), kafka.topic(partitions=2)
    kafka.send(theirs, [b'{"sku": "A", "grade": 1, "user": "u"}'])
    flags = "--rating=grade", "--state", tmp_path
    with serving(kafka, theirs, *flags) as server:
        server.settled(1)
        status, reply = server.request("/v1/events", VOTE)
        assert (status, "--write-topic" in reply["error"]) == (403, True)
        server.stop()
    with serving(kafka, theirs, *flags, "--write-topic", ours) as server:
        assert server.post({"item": "A", "rating": 5, "user": "u"})[1]["visible"]
        assert server.top()["rows"][0]["mean"] == 5
        server.stop()
    assert board("audit", "--state", tmp_path)["recount"]["events"] == 2
    same = "--kafka", kafka.address, "--topic", theirs, "--write-topic", theirs
    assert "a topic of its own" in run("serve", "--scale=1:5", *same).stderr
