"""Small things: votes one call at a time, and how long the program takes to start."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import pyarrow.parquet as pq
from sortedcontainers import SortedList

from benchmarks import workload
from benchmarks.race import in_turn, race, report
from streamrank import Ranker


class Sorted:
    """The latest vote of each key in a dict, and the items in a list under a fixed prior."""

    def __init__(self, prior):
        self.weight, self.pull = prior.weight, prior.weight * prior.mean
        self.latest, self.items, self.board = {}, {}, SortedList()

    def vote(self, item, rating, user, time):
        """Times only rise, so it keeps none."""
        before, self.latest[user, item] = self.latest.get((user, item)), rating
        if entry := self.items.get(item):
            self.board.remove(entry)
        _, _, votes, total = entry or (0, 0, 0, 0)
        votes, total = votes + (before is None), total + rating - (before or 0)
        score = (total + self.pull) / (votes + self.weight)
        self.items[item] = entry = -score, item, votes, total
        self.board.add(entry)

    def leaders(self):
        return [(item, votes) for _, item, votes, _ in self.board[:10]]


def single_votes(table, runs):
    votes = list(
        zip(*table.select(["item", "rating", "user", "ts"]).to_pydict().values(), strict=True)
    )
    whole = Ranker((1, 5))
    whole.vote_many(table["item"], table["rating"], table["user"], table["ts"])
    whole.top(10)  # The kernels are loaded now.

    def timed(board, leaders):
        start, vote = perf_counter(), board.vote
        for item, rating, user, time in votes:
            vote(item, rating, user, time)
        top = leaders(board)
        return perf_counter() - start, top

    def ours(ranker):
        return [(row.item, row.votes) for row in ranker.top(10)]

    contestants = {
        "streamrank": lambda: timed(Ranker((1, 5)), ours),
        "a dict and a SortedList": lambda: timed(Sorted(whole.prior), Sorted.leaders),
    }
    race("votes, one call at a time", len(votes), "votes", contestants, runs)


def milliseconds(*command):
    start = perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return 1000 * (perf_counter() - start)


def starts(log, runs):
    program, bare = Path(sys.executable).with_name("streamrank"), "import numpy, pyarrow"
    with tempfile.TemporaryDirectory() as folder, log.open() as lines:
        short = Path(folder, "short.csv")
        short.write_text("".join(next(lines) for _ in range(101)))
        for work, arguments in {
            "--help": ["--help"],
            "replay of 100 lines": ["replay", short],
        }.items():
            contestants = {
                "streamrank": partial(milliseconds, program, *arguments),
                bare: partial(milliseconds, sys.executable, "-c", bare),
            }
            report(work, "ms", in_turn(contestants, 3 * runs), delays=True)


def measure(events, runs):
    paths = workload.files(events)
    single_votes(pq.read_table(paths["parquet"])[: events // 10], runs)
    starts(paths["csv"], runs)
