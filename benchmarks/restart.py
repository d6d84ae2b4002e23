"""From starting a server to its first top 10: with a full checkpoint, and with none."""

import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.race import leaders
from streamrank.checkpoint import checkpoints_in
from tests.support.programs import serving


def started(cluster, topic, *flags):
    start = perf_counter()
    with serving(cluster, topic, *flags) as server:
        page = server.top()
        return perf_counter() - start, page


def read_once(path):
    start = perf_counter()
    path.read_bytes()
    return perf_counter() - start


def measure(cluster, topic, events, runs):
    with tempfile.TemporaryDirectory() as state:
        with serving(cluster, topic, "--state", state) as server:
            server.settled(events)
            expected = leaders(server.top())
            server.stop()
        newest, empty, took = checkpoints_in(Path(state))[0], cluster.topic(), []
        for _ in range(runs):
            seconds, page = started(cluster, topic, "--state", state)
            if leaders(page) != expected:
                raise SystemExit("the restored board differs")
            took.append((seconds, started(cluster, empty)[0], read_once(newest)))
        size = newest.stat().st_size / 1e6
    restart, afresh, read = map(median, zip(*took, strict=True))
    print(f"\nA restart from {size:.0f} MB serves after {restart:.2f} s.", end=" ")
    print(f"An empty start takes {afresh:.2f} s, and a read of the file {read:.2f} s.", end=" ")
    print(f"That is {restart / (afresh + read):.2f}x their sum.")
