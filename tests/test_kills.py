"""SIGKILL a real server under load. KILLS says how often in all, and SEED picks the moments."""

import json
import os
import random
import resource
import shutil
import signal
from collections import Counter
from functools import partial

import pytest
from confluent_kafka import Consumer, TopicPartition

from streamrank.checkpoint import checkpoints_in
from tests.support.kills import Load, Moments
from tests.support.programs import board, eventually, running
from tests.support.streams import message
from tests.support.voters import (
    ACKNOWLEDGED,
    REFUSED,
    assert_counted,
    local_records,
    move_offset,
    post,
    stored,
    votes,
)

KILLS, SEED = int(os.environ.get("KILLS", 10)), int(os.environ.get("SEED", 0))
PARTITIONS = 3
ROUND = "after_saving", "saving", "catching_up", "restoring", "starting"


def server_on(state, *options):
    return partial(running, "serve", "--scale", "1:5", "--state", state, *options)


def kill_repeatedly(start, state, load, kills):
    rng, tally = random.Random(SEED), Counter()
    # The first round saves first, so that even a short run has something to restore.
    more = rng.choices(ROUND, [4, 3, 2, 1, 1], k=kills)
    for moment in [*ROUND, *more][:kills]:
        newest = checkpoints_in(state)[:1]
        with start() as server:
            moments = Moments(server, state, load, rng)
            getattr(moments, moment)()
            server.process.kill()
            load.url = None
            assert server.process.wait() == -signal.SIGKILL, server.log()
            log = server.log()
        assert "Traceback" not in log, log
        if newest and "serving http" in log:
            assert f"going on from {newest[0]}" in log
        tally["before serving"] += "serving http" not in log
        tally["after a restore"] += "going on from" in log
        tally["after a new checkpoint"] += moments.saved()
        tally["inside the writing of one"] += any(
            path.stat().st_mtime > moments.launched for path in state.glob("checkpoint-*.partial")
        )
    acknowledged = list(load.posts.values()).count(ACKNOWLEDGED)
    print(f"\n{kills} kills:", ", ".join(f"{count} {when}" for when, count in tally.items()))
    print(f"{acknowledged:,} of {len(load.posts):,} posts acknowledged")
    assert acknowledged
    assert tally["after a restore"]


def assert_audited(state, events, rejected=0):
    report = board("audit", "--state", state)
    assert report["equal"]
    assert report["checkpoint"] == report["recount"]
    assert (report["recount"]["events"], report["recount"]["rejected"]) == (len(events), rejected)


def records_in(kafka, topic):
    settings = {"group.id": "nobody", "enable.partition.eof": True, "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": kafka.address} | settings)
    consumer.assign([TopicPartition(topic, number, 0) for number in range(PARTITIONS)])
    records, ended = [], set()
    while len(ended) < PARTITIONS:
        if (record := consumer.poll(30)).error():
            ended.add(record.partition())
        else:
            records.append(record.value())
    consumer.close()
    return records


def test_a_server_on_the_local_log_is_killed(tmp_path):
    start, load = server_on(state := tmp_path / "state"), Load(SEED)
    with load.applied(*[load.poster] * 4):
        kill_repeatedly(start, state, load, KILLS // 2)
    with start() as server:
        server.settled(0)
        assert_counted(server, events := stored(load.posts, local_records(state)))
        server.stop()
    assert_audited(state, events)

    # With the log's past wiped out, only a true restore can give the board.
    (state / "events.log").write_bytes(bytes((state / "events.log").stat().st_size))
    with start() as server:
        more = votes(random.Random(SEED), 5)
        assert post(server, more, wait=True)[0] == 200
        assert_counted(server, [*events, *more])


def test_a_server_on_kafka_is_killed(real_kafka, tmp_path):
    kafka, state, load = real_kafka, tmp_path / "state", Load(SEED)
    topic, own = kafka.topic(PARTITIONS), kafka.topic(PARTITIONS)
    start = server_on(state, "--kafka", kafka.address, "--topic", topic, "--write-topic", own)
    with load.applied(partial(load.producer, kafka, topic, PARTITIONS), *[load.poster] * 3):
        kill_repeatedly(start, state, load, KILLS - KILLS // 2)
    with start() as server:
        server.settled(len(load.produced))
        events = load.produced + stored(load.posts, records_in(kafka, own), whole=False)
        server.settled(len(events) + len(load.bad))
        assert_counted(server, events, len(load.bad))
        server.stop()
    letters = map(json.loads, (state / "rejected.jsonl").read_text().splitlines())
    assert sorted((each["position"], each["record"]) for each in letters) == sorted(load.bad)
    assert_audited(state, events, len(load.bad))

    # With the topics emptied, only a true restore can give the board.
    ends = [TopicPartition(name, n, -1) for name in (topic, own) for n in range(PARTITIONS)]
    for deletion in kafka.admin.delete_records(ends).values():
        deletion.result()
    with start() as server:
        more = votes(random.Random(SEED), 5)
        assert post(server, more, wait=True)[0] == 200
        assert_counted(server, [*events, *more], len(load.bad))


def test_the_check_fails_with_a_stored_kafka_offset_off_by_one(real_kafka, tmp_path):
    kafka, topic, events = real_kafka, real_kafka.topic(), votes(random.Random(0), 20)
    options = "--kafka", kafka.address, "--topic", topic
    kafka.send(topic, map(message, events[:10]))
    with server_on(tmp_path / "right", *options)() as server:
        server.settled(10)
        assert_counted(server, events[:10])
        server.stop()
    kafka.send(topic, map(message, events[10:]))
    for shift in -1, 1:
        move_offset(
            state := shutil.copytree(tmp_path / "right", tmp_path / str(shift)), topic, shift
        )
        with server_on(state, *options)() as server:
            assert server.settled(len(events) - 1)["events"] == len(events) - shift
            with pytest.raises(AssertionError, match="the counts differ"):
                assert_counted(server, events)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux has prlimit")
def test_a_disk_that_fills_up_and_is_then_freed(tmp_path):
    start, rng, posts = server_on(state := tmp_path / "state"), random.Random(0), {}

    def posted(size):
        code, _ = post(server, events := votes(rng, size), wait=True)
        posts[events] = ACKNOWLEDGED if code == 200 else REFUSED
        return code

    with start() as server:
        limit = partial(resource.prlimit, server.process.pid, resource.RLIMIT_FSIZE)
        assert server.status()["write_error"] is None
        roomy = limit()
        limit((4096, roomy[1]))  # Less than a checkpoint.
        assert [posted(5), posted(100), posted(5), posted(100)] == [200, 503, 200, 503]
        assert "File too large" in eventually(lambda: server.status()["checkpoint"]["error"])
        assert "File too large" in server.status()["write_error"]
        assert_counted(server, stored(posts, local_records(state)))

        limit(roomy)
        assert posted(100) == 200
        eventually(lambda: server.status()["checkpoint"]["events"] == 110)
        eventually(lambda: not server.status()["checkpoint"]["error"])
        limit((4096, roomy[1]))
        assert posted(5) == 503
    with start() as server:
        server.settled(0)
        assert_counted(server, stored(posts, local_records(state)))
