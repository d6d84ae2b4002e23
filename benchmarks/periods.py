"""What windows, half-lives and moderation cost. A vote comes each millisecond."""

from statistics import median
from time import process_time

import numpy as np
import pyarrow.parquet as pq

from benchmarks import workload
from streamrank import Ranker

BATCH = 100_000
"""Votes between two reads. The clock moves with each."""
READS = 2000
OPS = "erase_user", "hide_item", "restore_item", "exclude_votes", "include_votes", "remove_item"
BOARDS = {
    "all time": {},
    "window": {"window": "30m"},
    "half-life": {"half_life": "30m"},
    "both": {"window": "30m", "half_life": "10m"},
}


def took(work, *arguments, **keywords):
    start = process_time()
    work(*arguments, **keywords)
    return process_time() - start


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    print()
    show(*cells)
    print("|---" * len(cells) + "|")


class Fed:
    """A ranker, and its clock in milliseconds."""

    def __init__(self, table, settings):
        self.now = table["ts"][0].as_py()
        self.ranker = Ranker((1, 5), clock=lambda: self.now, refresh=1e9, **settings)
        self.ingest = took(self._feed, table)

    def tick(self, milliseconds):
        self.now += milliseconds
        self.ranker.top(10)

    def vote_and_read(self, items):
        for at, item in enumerate(items):
            self.ranker.vote(item, 1 + at % 5, f"new{at}")
            self.ranker.top(10)

    def _feed(self, table):
        for start in range(0, len(table), BATCH):
            part = table[start : start + BATCH]
            self.now = part["ts"][-1].as_py()
            self.ranker.vote_many(part["item"], part["rating"], part["user"], part["ts"])
            self.ranker.top(10)


def boards(table, runs):
    items = table["item"].take(np.random.default_rng(1).integers(len(table), size=READS))
    heading("Board", "Ingest, events/s", "Of all time's", "A vote, then a top 10", "A tick of 1 s")
    times = {name: [] for name in BOARDS}
    for _ in range(runs):
        for name, settings in BOARDS.items():
            fed = Fed(table, settings)
            vote = took(fed.vote_and_read, items.to_pylist()) / READS
            times[name].append((fed.ingest, vote, median(took(fed.tick, 1000) for _ in range(5))))
    medians = {name: [*map(median, zip(*own, strict=True))] for name, own in times.items()}
    for name, (ingest, vote, tick) in medians.items():
        speeds = f"{len(table) / ingest:,.0f}", f"{medians['all time'][0] / ingest:.2f}x"
        show(name, *speeds, f"{vote * 1e6:.0f} µs", f"{tick * 1e3:.2f} ms")


def expiry(fed, events):
    """The window starts just before the first vote, so each millisecond lets one go."""
    board = fed.ranker.under(window=f"{events / 1000:.3f}s")
    heading("Votes that expire", "With a top 10", "Each")
    board.top(10)
    for votes in (10**power for power in range(1, 7) if 4 * 10**power < events):
        times = []
        for _ in range(3):
            fed.now += votes
            times.append(took(board.top, 10))
        show(f"{votes:,}", f"{median(times) * 1e3:.2f} ms", f"{median(times) / votes * 1e6:.2f} µs")


def first_reads(fed):
    heading("A new board", "Its first read")
    for name, settings in BOARDS.items():
        show(name, f"{took(lambda own: fed.ranker.under(**own).top(10), settings):.2f} s")


def moderation(fed, table):
    ranker, span = fed.ranker, {"votes_from": table["ts"][0].as_py()}
    users, items = table["user"][:21].to_pylist(), [f"sku-{100 + n}" for n in range(21)]
    heading("Moderation, with a top 10", "First call", "Later calls")

    def act(op, subject, more):
        getattr(ranker, op)(subject, **more)
        ranker.top(10)

    for op in OPS:
        subjects, more = users if op == "erase_user" else items, span if "votes" in op else {}
        first, *later = (took(act, op, subject, more) for subject in subjects)
        show(op, f"{first * 1e3:.2f} ms", f"{median(later) * 1e3:.2f} ms")


def measure(events, runs):
    table = pq.read_table(workload.files(events)["parquet"])
    for settings in BOARDS.values():  # Load the compiled kernels.
        Fed(table[:20_000], settings).ranker.erase_user(table["user"][0].as_py())
    boards(table, runs)
    fed = Fed(table, {})
    first_reads(fed)
    expiry(fed, events)
    moderation(fed, table)
