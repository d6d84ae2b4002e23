"""Topic to HTTP. Most of these run on the mock cluster too."""

import json
import random
import time
from urllib.parse import quote

from tests.support.programs import board, data_file, events_in, run, serving
from tests.support.recount import Event, assert_same, recount
from tests.support.streams import message, stream


def publish(kafka, topic, path, *options):
    return run("publish", path, "--kafka", kafka.address, "--topic", topic, *options)


def test_movielens_gives_the_same_board_live_and_then_takes_a_vote(real_kafka):
    kafka = real_kafka  # The mock cluster keeps too few records.
    path, topic = data_file("movielens-small/ratings.csv"), kafka.topic(partitions=4)
    events = events_in(path, "movieId", "rating", "userId", "timestamp")
    assert publish(kafka, topic, path).returncode == 0
    with serving(kafka, topic, "--state", "state", scale="0.5:5") as server:
        status = server.settled(len(events))
        assert status == status | {
            "events": 100_836,
            "rejected": 0,
            "ignored": 0,
            "lag": 0,
            "caught_up": True,
        }
        assert server.top(10_000) == board("replay", path, "--top", 10_000)
        assert board("top", "--url", server.url) == server.top()

        events.append(Event("318", 0.5, "newcomer"))
        kafka.send(topic, [message(events[-1])])
        server.settled(len(events))
        assert_same(server.top(), recount(events, (0.5, 5)), slice(10))


def test_a_published_log_with_changes_and_retractions_equals_a_recount(kafka, tmp_path):
    events = [
        event for event in stream(random.Random(0), 3000, [1, 2.5, 5]) if event.time is not None
    ]
    (path := tmp_path / "votes.jsonl").write_bytes(b"\n".join(map(message, events)))
    topic, options = kafka.topic(partitions=3), ["--vote-id", "vote_id"]
    assert "--scale 0.5:5 --vote-id vote_id" in publish(kafka, topic, path, *options).stderr
    with serving(kafka, topic, *options) as server:
        assert server.settled(len(events))["events"] == len(events)
        assert_same(server.top(100), recount(events, (1, 5)))


def test_bad_and_foreign_records_are_counted_and_skipped(kafka):
    topic, vote = kafka.topic(), b'{"type": "review",\n"item": "A", "rating": 5}'
    kafka.send(topic, [vote, b"{", None, b'{"type": "click"}', vote])
    with serving(kafka, topic, "--where", "type=review") as server:
        status = server.settled(5)
        assert (status["events"], status["rejected"], status["ignored"]) == (2, 2, 1)
        assert server.top()["votes"] == 2
        assert f"rejected {topic} partition 0 offset 1: not a valid JSON" in server.log()


def test_a_misspelt_field_stops_the_server(kafka):
    topic = kafka.topic()
    kafka.send(topic, [b'{"item": "A", "rating": 5, "user_id": "u1"}'])
    with serving(kafka, topic, "--user", "usr_id") as server:
        assert server.process.wait(60) == 1
        assert "Fields seen: item, rating, user_id" in server.log()


def test_tombstones_and_record_times(kafka):
    topic, producer, now = kafka.topic(), kafka.producer(), int(time.time() * 1000)
    for order, rating, age in ("o1", 5, 9), ("o2", 5, 5), ("o2", 1, 7), ("o1", None, 1):
        value = rating and json.dumps({"order": order, "item": "A", "user": "u", "rating": rating})
        producer.produce(topic, value, order, partition=0, timestamp=now - age)
    producer.flush()
    with serving(kafka, topic, "--vote-id", "order") as server:
        server.settled(4)
        assert [(row["votes"], row["mean"]) for row in server.top()["rows"]] == [(1, 5)]


def test_the_routes(kafka):
    topic, odd = kafka.topic(), "a/b ü?%\n"
    events = [Event(odd, 5), Event(odd, 4), Event("B", 3), Event("B", 3), Event("new", 5)]
    kafka.send(topic, map(message, events))
    with serving(kafka, topic, "--min-votes", 2) as server:
        server.settled(5)
        expected = recount(events, (1, 5), min_votes=2)
        assert_same(server.request("/v1/boards/default/top?n=5&offset=1")[1], expected, slice(1, 6))
        first = server.top()["rows"][0] | {"prior": expected["prior"]}
        first |= {"percentile": 100, "version": 5}
        assert server.request(f"/v1/boards/default/items/{quote(odd, safe='')}") == (200, first)
        for path, code, cause in [
            ("default/items/nothing", 404, "no live vote"),
            ("default/items/new", 404, "not enough votes"),
            ("default/items/" + "x" * 2000, 400, "longer than"),
            ("default/top?n=-1", 400, "n must be"),
            ("default/top?n=10001", 400, "n must be"),
            ("default/top?offset=x", 400, "offset must be"),
            ("weekly/top", 404, "no board 'weekly'"),
        ]:
            status, reply = server.request(f"/v1/boards/{path}")
            assert (status, cause in reply["error"]) == (code, True)
        assert server.request("/v1/status", Host="rebound.example")[0] == 403
        assert server.request("/v1/status", Host="localhost:1")[0] == 200


def test_publish_sends_nothing_from_a_file_with_a_bad_record(kafka, tmp_path):
    (path := tmp_path / "votes.csv").write_text("item,rating\n" + "A,5\n" * 1_200_000 + "B,9\n")
    topic = kafka.topic()
    assert "votes.csv:1200002: rating 9" in publish(kafka, topic, path).stderr
    with serving(kafka, topic) as server:
        assert server.settled(0)["events"] == 0
