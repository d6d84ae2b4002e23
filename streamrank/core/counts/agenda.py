"""Deltas that wait for their time."""

from heapq import heappop, heappush
from itertools import count

from streamrank.core.ledger.deltas import Deltas, joined, picked

_RUN = 4096


class Agenda:
    """A heap of runs. A run is sorted only if some of it falls due before the rest."""

    def __init__(self) -> None:
        self.size = 0
        self._runs: list[tuple[int, int, Deltas, bool]] = []
        self._serial = count()
        self._loose: list[Deltas] = []  # Too few yet for a run of their own.
        self._loose_size = self._loose_first = 0

    def add(self, deltas: Deltas) -> None:
        if not len(deltas):
            return
        first = int(deltas["time"].min())
        self._loose_first = min(first, self._loose_first) if self._loose else first
        self._loose.append(deltas)
        self.size, self._loose_size = self.size + len(deltas), self._loose_size + len(deltas)
        if self._loose_size >= _RUN:
            self._close()

    def before(self, time: int) -> Deltas | None:
        """Take out the deltas before a time, in about O(their number)."""
        if self._loose and self._loose_first < time:
            self._close()
        due = []
        while self._runs and self._runs[0][0] < time:
            _, serial, run, is_sorted = heappop(self._runs)
            if not is_sorted and run["time"].max() >= time:
                run, is_sorted = picked(run, run["time"].argsort()), True
            cut = int(run["time"].searchsorted(time)) if is_sorted else len(run)
            due.append(run[:cut])
            if cut < len(run):
                heappush(self._runs, (int(run["time"][cut]), serial, run[cut:], True))
        self.size -= sum(map(len, due))
        return joined(*due) if due else None

    def _close(self) -> None:
        whole = joined(*self._loose)
        self._loose, self._loose_size = [], 0
        for start in range(0, len(whole), 2 * _RUN):
            run = joined(whole[start : start + 2 * _RUN])  # A copy, so that it is freed alone.
            heappush(self._runs, (int(run["time"].min()), next(self._serial), run, False))
