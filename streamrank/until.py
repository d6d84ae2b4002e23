"""Where a replay stops."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from streamrank.core.events import Events


@dataclass(frozen=True)
class Until:
    time: int
    """In epoch nanoseconds."""

    def cut(self, log: Iterable[Events]) -> Iterator[Events]:
        return (events.only(events.time <= self.time) for events in log)
