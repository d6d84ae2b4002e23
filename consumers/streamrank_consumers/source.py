"""What a live log offers, whether it is Kafka or a local file."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from streamrank_consumers.batch import Batch
from streamrank_consumers.position import Position


class Needs(NamedTuple):
    """What a reader needs beyond the values as they are. Each costs time."""

    keys: bool = False
    headers: bool = False
    framed: bool = False
    """Whether to take off Confluent's framing, and to turn Avro into JSON."""


VALUES = Needs()


class Source(Protocol):
    def batches(self) -> AsyncIterator[Batch]:
        """Yield batches for ever, each of one topic; empty ones while there is nothing new."""

    def lag(self, position: Position) -> int:
        """Return how many offsets lie after `position`, as far as is known."""

    def trouble(self) -> str | None:
        """Say why `lag` may be out of date, if it may."""


class Sink(Protocol):
    async def append(self, records: Sequence[tuple[bytes, bytes]]) -> Mapping[tuple[str, int], int]:
        """Write keys and values, and return once they are durable, or raise SourceError.

        The result is the offset after the last of them, by topic and partition.
        """
