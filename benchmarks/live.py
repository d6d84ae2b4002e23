"""A full topic to a live board, timed from the first record to the last."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter, sleep

from benchmarks import restart, workload
from benchmarks.race import leaders, race
from benchmarks.replay import timed
from tests.support.broker import jars, real_broker
from tests.support.programs import STREAMRANK, serving

JAVA = Path(__file__).with_name("java")
UNSAVED = [sys.executable, Path(__file__).with_name("unsaved.py")]


def java(*arguments):
    options = "-Xms8g", "-Xmx8g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"
    command = ["java", *options, "-cp", jars(JAVA / "pom.xml"), JAVA / "Peers.java"]
    done = subprocess.run([*command, *map(str, arguments)], stdout=subprocess.PIPE, check=True)
    return done.stdout.decode().splitlines()


def peer(kind, cluster, topic, events, prior):
    with tempfile.TemporaryDirectory(prefix="peer") as state:
        seconds, *rows = java(kind, cluster.address, topic, events, *prior.values(), state)
    if changelogs := [name for name in cluster.admin.list_topics().topics if "changelog" in name]:
        for deleted in cluster.admin.delete_topics(changelogs).values():
            deleted.result()
    return float(seconds), [(item, int(votes)) for item, votes in map(str.split, rows)]


def streamrank(cluster, topic, events, program=STREAMRANK):
    with serving(cluster, topic, program=program) as server:
        start = perf_counter()
        while (seen := server.status()["events"]) < events:
            start = start if seen else perf_counter()
            server.top()  # The board is read all the while, as a live one would be.
            sleep(0.1)
        board = leaders(server.top())
        return perf_counter() - start, board


@contextmanager
def full_topic(events):
    """Give a broker, a topic that holds the log, and the log's final prior."""
    paths = workload.files(events)
    prior = timed("benchmarks.duckdb_query", paths["parquet"])[1]["prior"]
    with tempfile.TemporaryDirectory() as folder, real_broker(Path(folder), ["-Xmx1g"]) as cluster:
        topic = cluster.topic(partitions=4)
        java("load", cluster.address, topic, paths["jsonl"])
        yield cluster, topic, prior


def measure(events, runs):
    with full_topic(events) as (cluster, topic, prior):
        contestants = {
            "streamrank": partial(streamrank, cluster, topic, events),
            "streamrank, saving nothing": partial(streamrank, cluster, topic, events, UNSAVED),
            "plain Java consumer": partial(peer, "plain", cluster, topic, events, prior),
            "Kafka Streams": partial(peer, "streams", cluster, topic, events, prior),
        }
        race("Kafka topic to board", events, "events", contestants, runs)
        restart.measure(cluster, topic, events, runs)
