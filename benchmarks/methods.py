"""What each method and prior costs beside `bayes`: on a million items, and in 10,000 categories."""

from statistics import median
from time import perf_counter
from timeit import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import workload
from streamrank import Ranker

CATEGORIES = 10_000
READS = 3000
SETUPS = {
    "bayes": {},
    "mean": {"method": "mean"},
    "wilson": {"method": "wilson"},
    "steamdb": {"method": "steamdb"},
    "quantile": {"method": "quantile"},
    "quantile, binary": {"method": "quantile", "scale": "binary"},
    "dirichlet": {"method": "dirichlet"},
    "dirichlet, running, own values": {"level_prior": "running", "level_values": "0,1,2,5,9"},
    "curve": {"curve": "1 - exp(-n / 20)"},
    "fitted, items": {"prior_weight": "fitted", "prior_mean": "items"},
    "held prior": {"hold_prior": True},
    "intervals": {"interval": 0.95},
    "intervals, binary": {"interval": 0.95, "scale": "binary"},
}


def timed(table, votes, settings, by_category):
    """Return the seconds for an event of ingest, a repeated top 10, and a vote with a top 10."""
    settings = {"scale": (1, 5)} | settings
    binary = settings["scale"] == "binary"
    ratings = pc.greater(table["rating"], 3) if binary else table["rating"]
    votes = [
        (item, rating > 3 if binary else rating, user, category if by_category else None)
        for item, rating, user, category in votes
    ]
    ranker = Ranker(**settings)
    categories, start = table["category"] if by_category else None, perf_counter()
    ranker.vote_many(table["item"], ratings, table["user"], table["ts"], categories=categories)
    ranker.top(10, category=votes[0][3])
    ingest = perf_counter() - start
    again = min(repeat(lambda: ranker.top(10, category=votes[0][3]), number=READS, repeat=50))
    start = perf_counter()
    for item, rating, user, category in votes:
        ranker.vote(item, rating, user, category=category)
        ranker.top(10, category=category)
    return ingest / len(table), again / READS, (perf_counter() - start) / READS


def measure(events, runs):
    table = pq.read_table(workload.files(events)["parquet"])
    table = table.append_column(
        "category", pa.array(workload.generate(events)["item"] % CATEGORIES).cast(pa.string())
    )
    picks = table.take(np.random.default_rng(1).integers(events, size=READS)).to_pylist()
    votes = [(v["item"], v["rating"], f"new{n}", v["category"]) for n, v in enumerate(picks)]
    for settings in SETUPS.values():  # Load the compiled kernels and SciPy.
        timed(table[:20_000], votes[:10], settings, by_category=True)

    print("\n| Board | Setting | Ingest | The same top 10 | A vote, then a top 10 |")
    print("|---|---|---|---|---|")
    own = {name: settings | {"category_prior": "own"} for name, settings in SETUPS.items()}
    by_category = {"bayes": {}} | {f"{name}, own prior": own[name] for name in own}
    for board, setups in ("all items", SETUPS), ("the vote's category", by_category):
        took = {name: [] for name in setups}
        for _ in range(runs):
            for name, settings in setups.items():
                took[name].append(timed(table, votes, settings, setups is by_category))
        medians = {name: [*map(median, zip(*took[name], strict=True))] for name in setups}
        for name, ours in medians.items():
            pairs = zip(ours, medians["bayes"], strict=True)
            cells = [f"{a * 1e6:.3g} µs" if name == "bayes" else f"{a / b:.2f}x" for a, b in pairs]
            print("|", " | ".join([board, name, *cells]), "|", flush=True)
