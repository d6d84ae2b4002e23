"""A file to its top 10, timed as a whole process."""

import json
import subprocess
import sys
from functools import partial
from time import perf_counter

from benchmarks import workload
from benchmarks.race import leaders, race


def timed(*arguments):
    start = perf_counter()
    done = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, check=True)
    return perf_counter() - start, json.loads(done.stdout)


def contestant(*arguments):
    seconds, document = timed(*arguments)
    return seconds, leaders(document)


def measure(events, runs):
    for form, path in workload.files(events).items():
        contestants = {
            "streamrank": partial(contestant, "streamrank", "replay", path, "--format", "json"),
            "DuckDB": partial(contestant, "benchmarks.duckdb_query", path),
        }
        contestants["streamrank"]()  # Fills the page cache for both, and the cache of kernels.
        race(f"replay of {form}", events, "events", contestants, runs)
