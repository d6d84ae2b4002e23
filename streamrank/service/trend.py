"""The last minutes of a live board, a sample a second."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from streamrank.leaderboard import Leaderboard
from streamrank.service.pipeline import Standing

KEPT_SECONDS = 600


class Sample(NamedTuple):
    time: float
    """In epoch seconds."""
    rate: float
    """Events a second, since the last sample."""
    lag: int
    mean: float
    weight: float


class Trend:
    def __init__(self, boards: Iterable[Leaderboard], status: Callable[[], Standing]) -> None:
        self._status = status
        self.samples = {board: deque[Sample](maxlen=KEPT_SECONDS) for board in boards}

    async def run(self) -> None:
        then, events = time.monotonic(), self._status()["events"]
        while True:
            await asyncio.sleep(1)
            now, status = time.monotonic(), self._status()
            rate = round((status["events"] - events) / (now - then), 1)
            then, events, moment = now, status["events"], round(time.time(), 3)
            for board, samples in self.samples.items():
                mean, weight, _ = board.prior
                samples.append(Sample(moment, rate, status["lag"], mean, weight))
