"""Readers for any HTTP server: as many as it can take, or a few on a schedule."""

import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from threading import Event
from time import perf_counter
from urllib.request import urlopen

SCRIPT = Path(__file__).with_name("paths.lua")


def get(url):
    with urlopen(url) as reply:
        return json.load(reply)


def saturated(url, paths, seconds):
    """Return the requests a second that wrk gets answered."""
    with tempfile.NamedTemporaryFile("w") as listed:
        print(*paths, sep="\n", file=listed, flush=True)
        options = "-t1", "-c32", f"-d{seconds}s", "--timeout", "30s", "-s", SCRIPT
        output = subprocess.check_output(["wrk", *options, url, "--", listed.name], text=True)
    requests, microseconds, failed = map(int, output.split()[-3:])
    if failed:
        raise SystemExit(f"{url} failed requests:\n{output}")
    return requests / microseconds * 1e6


@contextmanager
def repeating(*actions, rate):
    """Call the actions in rotation, each on a thread of its own, `rate` times a second in all.

    Give a list that gains each call's seconds. They count from when the call was due, so a stall
    is charged for every call that it holds up.
    """
    stop, delays, start = Event(), [], perf_counter()

    def repeat(first, action):
        for turn in count(first, len(actions)):
            due = start + turn / rate
            if stop.wait(due - perf_counter()) and due > end:
                return
            action()
            delays.append(perf_counter() - due)

    with ThreadPoolExecutor(len(actions)) as pool:
        threads = [pool.submit(repeat, *numbered) for numbered in enumerate(actions)]
        try:
            yield delays
        finally:
            end = perf_counter()
            stop.set()
    for thread in threads:
        thread.result()


@contextmanager
def reader(url, path):
    """Give a function that requests the path, always on one connection."""

    def read():
        connection.request("GET", path)
        reply = connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise SystemExit(f"{url}{path}: {reply.status} {body}")

    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        yield read
