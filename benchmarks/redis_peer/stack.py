"""Start Redis and uvicorn, and give them votes."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import duckdb
from redis import Redis

from tests.support.broker import ROOT, free_ports
from tests.support.programs import eventually

BATCH = 100
"""Votes a call. More gain little speed, and make reads wait longer."""

_LATEST = """
SELECT item, "user", arg_max(rating, ts) AS rating, max(ts) AS ts FROM log GROUP BY item, "user"
"""
_TALLIES = "SELECT item, count(*), sum(rating) FROM latest WHERE ts <= ? GROUP BY item"
_LAST_VOTES = 2000


class Peer:
    def __init__(self, redis, url):
        self._redis, self.url = redis, url
        redis.function_load(Path(__file__).with_name("board.lua").read_text())

    def ingest(self, votes):
        """Count some (item, user, rating, time)."""
        self._redis.fcall("ingest", 0, "\n".join(f"{i} {u} {r} {t}" for i, u, r, t in votes))

    def load(self, path, prior):
        """Load a log's tallies in bulk, and return its items. The ledger stays all but empty.

        The last votes go through `ingest`, so that a check of the board checks that too.
        """
        with duckdb.connect() as tables:
            tables.read_parquet(str(path)).query("log", _LATEST).to_table("latest")
            before, *last = tables.sql(
                f"FROM latest ORDER BY ts DESC LIMIT {_LAST_VOTES}"
            ).fetchall()[::-1]
            tallies = tables.execute(_TALLIES, [before[-1]]).fetchall()
        mean, weight = prior["mean"], prior["weight"]
        self._redis.hset("totals", mapping=prior | {"votes": sum(n for _, n, _ in tallies)})
        for start in range(0, len(tallies), 10_000):
            some = tallies[start : start + 10_000]
            self._redis.hset("tallies", mapping={item: f"{n} {total}" for item, n, total in some})
            keys = {
                item: f"{-(total + weight * mean) / (n + weight):.9f}" for item, n, total in some
            }
            self._redis.zadd("board", keys)
        self.ingest(last)
        return sorted(item for item, _, _ in tallies)


@contextmanager
def started():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as processes:

        def start(*command, **options):
            process = processes.enter_context(subprocess.Popen(command, **options))
            processes.callback(process.kill)

        socket, [port] = f"{folder}/redis", free_ports(1)
        start(
            "redis-server",
            "--port",
            "0",
            "--unixsocket",
            socket,
            "--save",
            "",
            "--logfile",
            "log",
            cwd=folder,
        )
        eventually(Path(socket).exists)
        uvicorn = (
            f"uvicorn benchmarks.redis_peer.app:app --port {port} --loop uvloop --http httptools"
        )
        lean = "--no-access-log --no-proxy-headers --log-level warning"
        start(
            sys.executable,
            "-m",
            *uvicorn.split(),
            *lean.split(),
            cwd=ROOT,
            env=os.environ | {"REDIS_SOCKET": socket},
        )
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: _answers(url))
        yield Peer(Redis(unix_socket_path=socket), url)


def _answers(url):
    with suppress(URLError), urlopen(f"{url}/openapi.json"):
        return True
