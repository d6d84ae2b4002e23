"""A load that never lets up, and the moments at which to kill the server that takes it."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException

from streamrank.checkpoint import checkpoints_in
from tests.support.programs import Server
from tests.support.streams import message
from tests.support.voters import ACKNOWLEDGED, UNSURE, post, votes

BAD = b'{"item": "bad %d", "rating": 9}', b'{"item": "torn %d', b'{"rating": 3, "user": "%d"}'


class Address(Server):
    url = None

    def __init__(self, url):
        self.url = url


class Load:
    def __init__(self, seed):
        self.seed, self.url = seed, None
        self.posts, self.produced, self.bad = {}, [], []
        self._over = threading.Event()

    @contextmanager
    def applied(self, *jobs):
        with ThreadPoolExecutor(len(jobs)) as threads:
            rngs = (random.Random(f"{self.seed} {number}") for number in range(len(jobs)))
            working = [threads.submit(job, rng) for job, rng in zip(jobs, rngs, strict=True)]
            try:
                yield
            finally:
                self._over.set()
            for job in working:
                job.result()

    def poster(self, rng):
        while not self._over.wait(rng.uniform(0, 0.02)):
            if url := self.url:
                self.posts[events := votes(rng, rng.randint(1, 8))] = UNSURE
                try:
                    code, reply = post(Address(url), events, wait=rng.random() < 0.2)
                except (OSError, HTTPException, ValueError):
                    continue
                assert (code, reply.get("accepted")) == (200, len(events)), reply
                self.posts[events] = ACKNOWLEDGED

    def producer(self, kafka, topic, partitions, rng):
        producer = kafka.producer()

        def note(error, record):
            assert not error
            place = f"{topic} partition {record.partition()} offset {record.offset()}"
            self.bad.append((place, record.value().decode()))

        while not self._over.wait(0.02):
            partition, events = rng.randrange(partitions), votes(rng, 8)
            for event in events:
                producer.produce(topic, message(event), partition=partition)
            if rng.random() < 0.2:  # The dead-letter file holds 10,000.
                bad = rng.choice(BAD) % len(self.produced)
                producer.produce(topic, bad, partition=partition, on_delivery=note)
            self.produced += events
            producer.poll(0)
        assert producer.flush(30) == 0


class Moments:
    """Each of its moments returns when it is time to kill a server that has just been launched."""

    def __init__(self, server, state, load, rng):
        self._server, self._state, self._load = server, state, load
        self._share, self.launched = rng.random(), time.time()
        self._before = checkpoints_in(state)[:1]

    def saved(self):
        return checkpoints_in(self._state)[:1] != self._before

    def starting(self):
        self._until(lambda: time.time() > self.launched + self._share / 2 or self._serves())

    def restoring(self):
        (leftover := self._state / "rejected.jsonl.0.partial").touch()
        self._until(lambda: not leftover.exists() or self._serves())  # It goes just before.
        time.sleep(0.01 * self._share**2)

    def catching_up(self):
        self._load.url = self._server.url
        time.sleep(0.8 * self._share)

    def saving(self):
        self._load.url = self._server.url
        self._until(lambda: self._touched("checkpoint-*"))
        time.sleep(0.01 * self._share**3)

    def after_saving(self):
        self._load.url = self._server.url
        self._before = checkpoints_in(self._state)[:1]  # Not the one of a first start.
        self._until(self.saved)
        time.sleep(1.2 * self._share**2)

    def _serves(self):
        return "serving http" in self._server.log()

    def _touched(self, pattern):
        try:
            return any(path.stat().st_mtime > self.launched for path in self._state.glob(pattern))
        except FileNotFoundError:
            return True

    def _until(self, check):
        while not check():
            assert self._server.process.poll() is None, self._server.log()
            assert time.time() < self.launched + 60, self._server.log()
            time.sleep(0.001)
