"""What entered, left or moved between two readings of a board."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from streamrank.core.results import Page


class Change(NamedTuple):
    """An item's rank before and after. It is None where the item is outside the rows."""

    item: str
    before: int | None
    after: int | None


class Update(NamedTuple):
    """A board's top, and how it differs from the last one given."""

    page: Page
    changes: list[Change]

    def document(self) -> dict[str, Any]:
        return self.page.document() | {"changes": [each._asdict() for each in self.changes]}


def between(old: Iterable[Sequence[Any]], new: Iterable[Sequence[Any]]) -> list[Change]:
    """Compare rows, which begin with a rank and an item. Those that left come last.

    >>> between([(1, "A"), (2, "B")], [(1, "B"), (2, "A")])
    [Change(item='B', before=2, after=1), Change(item='A', before=1, after=2)]
    """
    before, after = ({row[1]: row[0] for row in rows} for rows in (old, new))
    return [
        Change(item, before.get(item), after.get(item))
        for item in after | before
        if before.get(item) != after.get(item)
    ]
