"""The vote generator."""

import json
import signal
import subprocess
from itertools import islice

import pytest

from streamrank import Ranker
from streamrank.service.simulation import Town
from tests.support.programs import STREAMRANK, board, run, serving
from tests.support.recount import Event, assert_same, recount


def recounted(votes):
    return recount(
        [Event(vote["item"], vote.get("rating"), vote["user"]) for vote in votes], (1, 5)
    )


def simulating(*flags):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*STREAMRANK, "simulate", *flags], **pipes)


def test_it_prints_the_votes_of_its_seed_for_replay():
    printed = run("simulate", "--rate", 0, "--events", 2000, "--seed", 7).stdout
    votes = list(map(json.loads, printed.splitlines()))
    assert votes == list(islice(Town(7).votes(), 2000)) != list(islice(Town(8).votes(), 2000))
    assert_same(board("replay", "-", input=printed), recounted(votes), slice(10))


def test_the_top_keeps_moving_and_has_names():
    town, ranker, tops = Town(), Ranker((1, 5)), []
    ranker.set_catalogue(**town.catalogue())
    votes = (vote for vote in town.votes() if "rating" in vote)
    for _ in range(4):
        for vote in islice(votes, 20_000):
            ranker.vote(vote["item"], vote["rating"], vote["user"])
        tops.append(frozenset(row.name for row in ranker.top(10)))
    assert len(set(tops)) == 4
    assert all(name for top in tops for name in top)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("rate", ["0", "1"])
def test_a_signal_ends_it_between_lines(ending, rate):
    with simulating("--rate", rate) as process:
        process.stdout.peek()
        process.send_signal(ending)
        assert process.wait(30) == 0  # At full rate, the pipe may be full.
        assert all(json.loads(line) for line in process.stdout)
        assert process.stderr.read() == b""


def test_a_closed_pipe_ends_it():
    with simulating() as process:
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


def test_a_signal_ends_it_on_kafka(kafka):
    topic = kafka.topic(partitions=2)
    flags = "--kafka", kafka.address, "--topic", topic
    with serving(kafka, topic) as server, simulating(*flags) as process:
        try:
            assert server.settled(50)["rejected"] == 0
        finally:
            process.terminate()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


def test_a_topic_needs_brokers():
    assert "both --kafka and --topic" in run("simulate", "--topic", "votes").stderr
