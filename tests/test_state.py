"""A server's state folder: what it goes on from, what it refuses, and the audit."""

import json
import time

import pytest

from streamrank import Ranker
from streamrank.checkpoint import checkpoints_in, read_checkpoint, write_checkpoint
from tests.support.broker import free_ports
from tests.support.programs import board, eventually, run, running, serving
from tests.support.recount import Event, assert_same, recount
from tests.support.streams import message

VOTE = {"item": "A", "rating": 5}


def local(state, *flags):
    return running("serve", "--scale=1:5", "--state", state, *flags)


def refusal(state, *flags):
    done = run("serve", "--scale=1:5", "--port=0", "--state", state, *flags)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


@pytest.fixture
def state(tmp_path):
    """A folder with two votes, whose older checkpoint has one of them."""
    with local(tmp_path / "state") as server:
        server.post(VOTE)
        eventually(lambda: server.status()["checkpoint"]["events"] == 1)
        server.post(VOTE)
        assert "another streamrank is using" in refusal(tmp_path / "state")
        server.stop()
    return tmp_path / "state"


def test_a_damaged_checkpoint_falls_back_and_two_stop_it(state):
    newest, _ = checkpoints_in(state)
    newest.write_bytes(newest.read_bytes()[:-100])
    with local(state, "--method=mean") as server:
        assert server.settled(2)["events"] == server.top()["votes"] == 2
        assert f"{newest} is damaged" in server.log()
        server.stop()
    assert Ranker.load(state).top()[0][2:4] == (5, 2)

    for path in checkpoints_in(state):
        path.write_bytes(b"")
    for _ in range(2):
        assert "is usable; restore one from a backup" in refusal(state)
    for path in checkpoints_in(state):
        path.unlink()
    with local(state) as server:
        assert server.settled(2)["events"] == 2


def test_a_change_that_would_miscount_is_refused_with_the_remedy(state, tmp_path):
    (seed := tmp_path / "seed.csv").write_text("item,n,s\nA,1,5")
    changes = {
        "with --scale 1:5, but this run has --scale 0:5": ["--scale=0:5"],
        "with no field flags, but this run has --user none": ["--user=none"],
        "the local log (no --kafka), but this run has --topic t": [
            "--kafka=127.0.0.1:1",
            "--topic=t",
        ],
        "positive_above 3, not 4": ["--method=wilson", "--positive-above=4"],
        "no counts per level": ["--level-values=0,1,2,3,9"],
        "a seed must come before": [f"--seed={seed}", "--count=n", "--sum=s", "--cut-off=5"],
    }
    before = checkpoints_in(state)
    for cause, flags in changes.items():
        said = refusal(state, *flags)
        assert cause in said
        assert "a new --state" in said
    assert checkpoints_in(state) == before

    write_checkpoint(before[0], read_checkpoint(before[0]) | {"format": 2})
    assert "upgrade streamrank" in refusal(state)


def test_flags_are_free_until_the_first_post_and_bound_from_then_on(tmp_path):
    with local(tmp_path, "--scale=0:9") as server:
        server.status()
    with local(tmp_path) as server:
        server.post(VOTE, wait=False)  # It is killed before any checkpoint holds this.
    assert "but this run has --user none" in refusal(tmp_path, "--user=none")
    assert {path.stat().st_mode & 0o77 for path in tmp_path.glob("*.*")} == {0}


def test_a_file_of_the_users_is_not_taken_for_a_torn_log(tmp_path):
    (tmp_path / "events.log").write_text("precious\n")
    assert "is not streamrank's" in refusal(tmp_path)
    assert (tmp_path / "events.log").read_text() == "precious\n"


def test_the_audit_reports_a_checkpoint_that_differs(state):
    assert "equals the recount" in run("audit", "--state", state).stdout
    saved = read_checkpoint(path := checkpoints_in(state)[0])
    saved["store"]["tallies"][0, 0] += 1
    write_checkpoint(path, saved)
    done = run("audit", "--state", state, "--format=json")
    sides = {"checkpoint": {"votes": 3, "sum": 10}, "recount": {"votes": 2, "sum": 10}}
    assert (done.returncode, json.loads(done.stdout)["differences"]) == (1, [{"item": "A"} | sides])
    assert "differs from the recount in 1 item" in run("audit", "--state", state).stdout


def test_bad_records_are_accounted_for_once_across_a_restart(kafka, tmp_path):
    topic, flags, vote = kafka.topic(), ("--state", tmp_path), json.dumps(VOTE).encode()
    kafka.send(topic, [vote, b"{"])
    with serving(kafka, topic, *flags) as server:
        eventually(lambda: server.status()["checkpoint"]["events"] and server.settled(2))
    kafka.send(topic, [None, b'{"rating": 1}'])  # Only a log's first records are judged.
    with serving(kafka, topic, *flags) as server:
        server.settled(4)
        kafka.send(topic, [vote])
        status = server.settled(5)
        assert (status["events"], status["rejected"], server.top()["votes"]) == (2, 3, 2)
        server.stop()
    letters = [*map(json.loads, (tmp_path / "rejected.jsonl").read_text().splitlines())]
    assert [each["position"] for each in letters] == [
        f"{topic} partition 0 offset {n}" for n in (1, 2, 3)
    ]
    assert letters[0]["record"] == "{"
    assert letters[1]["reason"].startswith("the record has no value")
    assert "but this run has --topic other" in refusal(
        tmp_path, "--kafka", kafka.address, "--topic=other"
    )


def test_a_misspelt_field_is_never_checkpointed(kafka, tmp_path):
    kafka.send(topic := kafka.topic(), [json.dumps(VOTE | {"user_id": "u"}).encode()])
    said = refusal(tmp_path, "--kafka", kafka.address, "--topic", topic, "--user=usr_id")
    assert "Fields seen: item, rating, user_id" in said
    assert checkpoints_in(tmp_path) == []


def test_a_long_run_of_rejects_fails_readiness_and_dead_letters_are_bounded(real_kafka, tmp_path):
    kafka, good, changed = real_kafka, real_kafka.topic(), real_kafka.topic()
    for topic in good, changed:
        kafka.send(topic, [json.dumps(VOTE).encode()])
    with serving(kafka, good, "--topic", changed, "--state", tmp_path) as server:
        server.settled(2)
        assert server.request("/v1/ready") == (200, {"ready": True})
        kafka.send(
            changed, [b"{"] * 60 + [b'{"item": "A", "rating": %d}' % n for n in range(9, 10_049)]
        )
        kafka.send(good, [json.dumps(VOTE).encode()])
        problem = server.settled(10_103)["problem"]
        assert problem.startswith(f"the last 10,100 records of {changed} were rejected")
        assert problem.endswith("rating is outside the scale 1:5")
        assert server.request("/v1/ready")[0] == 503
        kafka.send(changed, [json.dumps(VOTE).encode()])
        assert server.settled(10_104)["ready"]
        server.stop()
    assert len((tmp_path / "rejected.jsonl").read_text().splitlines()) == 10_000


def test_a_run_of_rejects_counts_from_the_last_event_of_a_batch(kafka):
    kafka.send(topic := kafka.topic(), [b"{", json.dumps(VOTE).encode(), *[b"{"] * 100])
    with serving(kafka, topic) as server:
        assert "the last 100 records" in server.settled(102)["problem"]


def test_a_tie_in_time_goes_to_the_later_topic_then_the_later_partition(real_kafka):
    first, second = sorted(real_kafka.topic(partitions=2) for _ in range(2))
    real_kafka.send(second, [message(Event("A", 5, "u", 7))])
    with serving(real_kafka, f"{second},{first}") as server:
        server.settled(1)
        real_kafka.send(first, [message(Event("A", 1, "u", 7))], partition=1)
        server.settled(2)
        assert server.top()["rows"][0]["mean"] == 5


def test_a_backfill_and_its_topic_count_each_vote_once(kafka, tmp_path):
    now = int(time.time())
    events = [
        Event(f"i{n % 7}", 1 + n % 5, f"u{n % 11}" if n % 2 else None, now - 99 + n)
        for n in range(90)
    ]
    rows = [f"{e.item},{e.rating},{e.user or ''},{e.time}" for e in events[:60]]
    (path := tmp_path / "old.csv").write_text("\n".join(["sku,stars,user_id,ts", *rows]))
    topic, state = kafka.topic(), tmp_path / "state"
    kafka.send(topic, [b'{"data": %s}' % message(event) for event in events[30:]])
    fields = [f"--{name}=data.{name}" for name in ("item", "rating", "user", "time")]
    flags = *fields, "--backfill", path, "--cut-off", events[44].time
    source = "--kafka", kafka.address, "--topic", topic
    assert "pass --cut-off TIME" in refusal(state, *source, *flags[:-2])

    for given in flags, flags, fields:
        with serving(kafka, topic, "--state", state, *given) as server:
            assert server.settled(60)["ignored"] == 8
            assert_same(server.top(99), recount(events, (1, 5)))
            server.stop()
    assert board("audit", "--state", state)["equal"]
    assert "--where type=x; run it as before" in refusal(state, *source, *flags, "--where=type=x")
    path.write_text(path.read_text() + "\ni0,5,u0,1")
    assert "already holds another history" in refusal(state, *source, *flags)


def test_a_backfill_can_come_later_unless_it_would_count_votes_twice(tmp_path):
    (path := tmp_path / "old.csv").write_text("item,rating,user,time\nA,1,u,\nB,3,,50")
    with local(tmp_path) as server:
        server.post(VOTE | {"user": "u", "time": 10}, {"item": "B", "rating": 4, "time": 100})
        server.stop()
    assert "would count twice" in refusal(tmp_path, "--backfill", path, "--cut-off=100")
    with local(tmp_path, "--backfill", path, "--cut-off=99") as server:
        assert [(row["votes"], row["mean"]) for row in server.top()["rows"]] == [(1, 5), (2, 3.5)]
    assert board("audit", "--state", tmp_path)["recount"]["votes"] == 3


def test_a_seed_is_loaded_once(tmp_path):
    (seed := tmp_path / "seed.csv").write_text("item,n,s\nA,2,7")
    for votes in 3, 4:
        with local(tmp_path, f"--seed={seed}", "--count=n", "--sum=s", "--cut-off=5") as server:
            server.post(VOTE)
            assert server.top()["votes"] == votes
    assert board("audit", "--state", tmp_path)["equal"]


def test_a_restored_board_is_served_while_kafka_is_away_and_says_so(kafka, tmp_path):
    kafka.send(topic := kafka.topic(), [json.dumps(VOTE).encode()])
    with serving(kafka, topic, "--state", tmp_path) as server:
        server.settled(1)
        assert "stale" not in server.top()
        server.stop()
    [port] = free_ports(1)
    with local(tmp_path, f"--kafka=127.0.0.1:{port}", "--topic", topic) as server:
        page, status = server.top(), server.status()
        assert (page["votes"], status["caught_up"], status["ready"]) == (1, False, False)
        eventually(lambda: server.status()["ready"])
        assert page["stale"]
        assert "the board is stale" in run("top", "--url", server.url).stderr
        server.stop()
