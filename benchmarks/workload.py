"""The seeded log of votes that every contestant gets."""

import duckdb
import numpy as np
import pyarrow as pa

from tests.support.broker import ROOT

FORMATS = "parquet", "csv", "jsonl"


def generate(events, seed=0):
    """An item for every 10 votes, drawn with weight 1/rank^0.9, and a user for every 5."""
    rng, items = np.random.default_rng(seed), events // 10
    weights = np.arange(1, items + 1) ** -0.9
    item = rng.choice(items, events, p=weights / weights.sum())
    rating = rng.normal(3.6, 0.5, items)[item] + rng.normal(size=events)
    return {
        "item": item,
        "user": rng.integers(events // 5, size=events),
        "rating": np.rint(rating).clip(1, 5).astype(np.int64),
        "ts": 1_700_000_000_000 + np.arange(events),
    }


def files(events):
    """Write the log in each format, once, and return the paths by format."""
    paths = {form: ROOT / ".cache" / f"votes-{events}.{form}" for form in FORMATS}
    if not all(path.exists() for path in paths.values()):
        (ROOT / ".cache").mkdir(exist_ok=True)
        log = duckdb.from_arrow(pa.table(generate(events)))
        log.select("""'sku-' || item AS item, 'u' || "user" AS "user", rating, ts""").to_view("log")
        for form, path in paths.items():
            partial = path.with_suffix(f".partial.{form}")
            duckdb.execute("COPY log TO ?", [str(partial)])
            partial.rename(path)
    return paths
