"""Run the command line as users do."""

import csv
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.support.broker import ROOT
from tests.support.recount import Event

STREAMRANK = [sys.executable, "-m", "streamrank"]


def run(*arguments, program=STREAMRANK, **options):
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def board(*arguments, **options):
    """Run a command that prints a board, and return it."""
    done = run(*arguments, "--format", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def eventually(check, seconds=60):
    """Return the first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, process, log):
        self.process, self.log = process, log.read_text

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.log()
            return re.search(r"http://127\.0\.0\.1:\d+", self.log())

        return eventually(announced)[0]

    def request(self, path, body=None, **headers):
        try:
            with urlopen(Request(self.url + path, body, headers), timeout=60) as reply:
                return reply.status, json.load(reply)
        except HTTPError as error:
            return error.code, json.load(error)

    def post(self, *events, wait=True):
        body = json.dumps(events).encode()
        return self.request(f"/v1/events?wait={wait}", body)

    def stop(self):
        """End it as an operator does."""
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log()

    def status(self):
        return self.request("/v1/status")[1]

    def top(self, n=10):
        return self.request(f"/v1/boards/default/top?n={n}")[1]

    def settled(self, records):
        """Wait until so many records are accounted for and no more remain; return the status."""

        def done():
            status = self.status()
            seen = status["events"] + status["rejected"] + status["ignored"]
            return seen >= records and status["caught_up"] and status

        return eventually(done)


@contextmanager
def running(*arguments, program=STREAMRANK):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as output:
            command = [*program, *map(str, arguments), "--port", "0"]
            process = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder)
        try:
            yield Server(process, log)
        finally:
            process.kill()
            process.wait()


def serving(cluster, topic, *options, scale="1:5", program=STREAMRANK):
    source = "--kafka", cluster.address, "--topic", topic
    return running("serve", *source, "--scale", scale, *options, program=program)


def data_file(name):
    """Return the path of a public data set, which the project may not hold, or skip."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the data set {name} is not beside the checkout")
    return path


def events_in(path, item, rating, user, time):
    with path.open() as file:
        rows = csv.DictReader(file)
        return [Event(row[item], float(row[rating]), row[user], int(row[time])) for row in rows]
