"""Choose a range of what some topics hold now, for `reread`."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.link import Link
from streamrank_consumers.position import Place, Position

Offsets = Mapping[int | None, int]
"""By partition. The key None stands for every partition that is not named."""


async def span(
    connection: Connection, topics: Sequence[str], first: Offsets, last: Offsets
) -> Position:
    """Return the position that covers the offsets from `first` to `last`, both included."""
    link = Link(connection, list(topics))
    try:
        position, _ = await link.open(Position(), None)
    finally:
        await link.close()
    numbers = {partition.partition for partition in link.found.starts}
    if unknown := {*first, *last} - {None, *numbers}:
        raise SourceError(
            f"{', '.join(topics)} has no partition {unknown.pop()}; the last is {max(numbers)}"
        )
    places: dict[str, dict[int, Place]] = {topic: {} for topic in topics}
    for (topic, number), oldest in link.found.starts.items():
        end = link.found.ends[topic, number]
        stop = min(last.get(number, last.get(None, end)) + 1, end)
        start = first.get(number, first.get(None, oldest))
        places[topic][number] = Place(stop, start) if start < stop else Place(end, end)
    return replace(position, places=places)
