"""`record`, and `--until`."""

import json
import logging
import random
import shlex

import pytest
from click.testing import CliRunner

from streamrank import StreamrankError
from streamrank.cli.main import commands
from streamrank_consumers.errors import SourceError
from tests.support.recount import Event, assert_same, recount
from tests.support.topics import delete_before

START = 1_700_000_000
PER_PARTITION = 60


def call(*arguments):
    done = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def ranked(*arguments):
    return json.loads(call(*arguments, "--format", "json"))


def random_event(rng, partition=0):
    """There are so few keys and times that most events tie with another."""
    rating, time = rng.choice([None, 1, 2, 3.5, 5]), START + rng.randrange(4)
    return Event(rng.choice("ABCD"), rating, rng.choice("uvwxy"), time, partition=partition)


def as_json(event):
    return {"item": event.item, "rating": event.rating, "user": event.user, "time": event.time} | (
        {} if event.rating else {"op": "retract"}
    )


@pytest.fixture(scope="module")
def topic(kafka):
    """Its name, and its events with their offsets. Every tenth record is bad."""
    rng, name, producer, sent = random.Random(1), kafka.topic(3), kafka.producer(), []
    for offset in range(PER_PARTITION):
        for partition in 2, 0, 1:
            event, stamp = random_event(rng, partition), START + 100
            value = as_json(event)
            value["review"] = {"of": value.pop("item")}
            if offset % 2:
                stamp = value.pop("time")
            text = b"{" if offset % 10 == 9 else json.dumps(value)
            producer.produce(name, text, partition=partition, timestamp=stamp * 1000)
            sent += [] if offset % 10 == 9 else [(offset, event)]
    assert producer.flush(30) == 0
    return name, sent


@pytest.fixture
def record(kafka, topic, tmp_path, caplog):
    """Record, and return the command that was printed."""
    caplog.set_level(logging.INFO, "streamrank")

    def record(*flags, file=tmp_path / "my votes.jsonl", name=topic[0], item="review.of"):
        source = "--kafka", kafka.address, "--topic", name, "--scale", "1:5", "--item", item
        call("record", file, *source, *flags)
        return shlex.split(caplog.messages[-1].partition("to rank them: streamrank")[2])

    return record


@pytest.mark.parametrize(
    ("flags", "inside"),
    [
        ([], lambda offset, event: True),
        (["--from", "offset:5", "--until", "offset:20"], lambda offset, event: 5 <= offset <= 20),
        (
            ["--from", "offset:1=999", "--until", "offset:0=3"],
            lambda offset, event: event.partition == 2 or (event.partition == 0 and offset <= 3),
        ),
        (
            ["--from", START + 1, "--until", START + 2],
            lambda offset, event: event.time - START in (1, 2),
        ),
    ],
)
def test_a_range_replays_to_the_board_of_the_topic(flags, inside, record, topic, caplog):
    events = [event for offset, event in topic[1] if inside(offset, event)]
    assert_same(ranked(*record(*flags)), recount(events, (1, 5)))
    assert f"recorded {len(events)} events" in caplog.text
    if not flags:
        assert "left out 18 bad records" in caplog.text
        by_arrival = recount([event._replace(partition=0) for event in events], (1, 5))
        assert by_arrival != recount(events, (1, 5))  # So the order in the file does matter.


def test_tombstones_a_config_and_two_topics(kafka, record, tmp_path):
    first, second = sorted([kafka.topic(), kafka.topic()])
    vote = {"item": "A", "time": START}
    kafka.send(first, [json.dumps(vote | {"id": n, "rating": 1}) for n in (1, 2, 3)])
    kafka.send(first, [None], key=b"3")
    kafka.send(second, [json.dumps(vote | {"id": 1, "rating": 4})])
    (config := tmp_path / "a.toml").write_text('vote_id = "id"\nmethod = "mean"\nmin_votes = 2')
    command = record("--config", config, "--topic", first, name=second, item="item")
    assert "--method mean --min-votes 2" in " ".join(command)
    assert [(row["votes"], row["score"]) for row in ranked(*command)["rows"]] == [(2, 2.5)]


def test_a_preset_is_applied_and_needs_no_flag_afterwards(kafka, record):
    name, producer = kafka.topic(), kafka.producer()
    for key, op, stars in (1, "c", 1), (2, "c", 2), (3, "c", 3), (1, "u", 5), (2, "d", None):
        row = stars and {"item": "A", "user": "ada", "stars": stars}
        change = {"op": op, "after": row, "source": {"ts_ms": START * 1000}}
        producer.produce(name, json.dumps(change), json.dumps({"id": key}), partition=0)
    producer.produce(name, None, json.dumps({"id": 2}), partition=0)
    assert producer.flush(30) == 0
    rows = ranked(*record("--preset", "debezium", name=name, item="item"))["rows"]
    assert [(row["votes"], row["mean"]) for row in rows] == [(2, 4)]


def test_a_failure_leaves_no_file_and_an_old_one_is_kept(record, tmp_path):
    for flags, cause in [
        (["--user", "usr"], "no field 'usr'"),
        (["--until", "offset:7=1"], "no partition 7"),
        (["--until", "offset:x"], "write offset:120"),
        (["--from", "2024-02-01", "--until", "2024-01-01"], "the range is empty"),
    ]:
        with pytest.raises((StreamrankError, SourceError), match=cause):
            record(*flags)
    with pytest.raises(StreamrankError, match="cannot write"):
        record(file=tmp_path / "missing" / "votes.jsonl")
    assert not list(tmp_path.iterdir())
    (file := tmp_path / "old.jsonl").write_text("precious")
    with pytest.raises(StreamrankError, match="pass --overwrite"):
        record(file=file)
    assert file.read_text() == "precious"
    assert ranked(*record("--overwrite", "--from", "offset:999", file=file))["rows"] == []


def test_expired_offsets_are_an_error_only_if_asked_for(real_kafka, record):
    name = real_kafka.topic()
    real_kafka.send(name, [b'{"item": "A", "rating": 5}'] * 5)
    delete_before(real_kafka, name, 2)
    with pytest.raises(SourceError, match="no longer holds offsets 1 to 1"):
        record("--from", "offset:1", name=name, item="item")
    assert ranked(*record(name=name, item="item"))["votes"] == 3


def test_until_takes_times_in_any_order_and_numbers_across_files(tmp_path):
    rng, files = random.Random(2), [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    events = [random_event(rng) for _ in range(40)]
    for file, part in zip(files, (events[:20], events[20:]), strict=True):
        file.write_text("\n".join(json.dumps(as_json(event)) for event in part))
    log = *files, "--scale", "1:5", "--until"
    for number in 0, 1, 20, 21, 40:
        assert_same(ranked("replay", *log, f"event:{number}"), recount(events[:number], (1, 5)))
    early = recount([event for event in events if event.time <= START + 1], (1, 5))
    assert_same(ranked("replay", *log, "2023-11-14T22:13:21Z"), early)
    best = early["rows"][0]
    assert ranked("explain", best["item"], *log, START + 1)["score"] == pytest.approx(best["score"])
    for flags, cause in [
        (["event:41"], "the log has only 40"),
        (["event:-1"], "needs a whole number"),
        (["soon"], "until: time 'soon' is not"),
        ([""], "is not a time"),
        ([START, "--time", "none"], "has no time"),
    ]:
        with pytest.raises(StreamrankError, match=cause):
            call("replay", *log, *flags)
