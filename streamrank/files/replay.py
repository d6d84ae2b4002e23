"""Fold a log into a ranker, decoding on one core while folding on another."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from streamrank.core.events import Events
from streamrank.ranker import Ranker

_WAITING_BYTES = 128 << 20
"""How far decoding may run ahead, as it does while the compiled kernels load."""


def replay(log: Iterable[Events], ranker: Ranker) -> None:
    waiting: deque[tuple[Future[None], int]] = deque()
    held = 0
    writer = ThreadPoolExecutor(1)
    try:
        for events in log:
            waiting.append((writer.submit(ranker.fold, events), events.nbytes))
            held += events.nbytes
            while waiting and (held > _WAITING_BYTES or waiting[0][0].done()):
                fold, size = waiting.popleft()
                fold.result()
                held -= size
        for fold, _ in waiting:
            fold.result()
    finally:
        writer.shutdown(cancel_futures=True)
