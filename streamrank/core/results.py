"""What reads return. A field that the settings do not call for is None, and is left out of JSON."""

from typing import Any, NamedTuple


def _filled(result: Any) -> dict[str, Any]:
    optional = result._field_defaults
    pairs = zip(result._fields, result, strict=True)
    return {name: value for name, value in pairs if value is not None or name not in optional}


def _shown(result: Any) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in _filled(result).items())
    return f"{type(result).__name__}({fields})"


class Prior(NamedTuple):
    """What is assumed of an item before its own votes: `weight` votes (C) of `mean` (μ)."""

    mean: float
    weight: float
    variance: float | None = None
    """Of a single vote."""

    def __repr__(self) -> str:
        return _shown(self)

    def document(self) -> dict[str, Any]:
        return _filled(self)


class Row(NamedTuple):
    """An item's place on a board. Equal scores share a rank: 1, 2, 2, 4."""

    rank: int
    item: str
    score: float
    votes: int
    mean: float | None
    """None with no votes, which happens only in a given set."""
    low: float | None = None
    high: float | None = None
    name: str | None = None
    weight: float | None = None
    """Under a half-life, how many fresh votes its votes are worth."""

    def __repr__(self) -> str:
        return _shown(self)

    def document(self) -> dict[str, Any]:
        rank, item, score, votes, mean, low, _, name, weight = self
        if low is None and name is None and weight is None:  # In a third of the time.
            return {"rank": rank, "item": item, "score": score, "votes": votes, "mean": mean}
        return _filled(self)


class Page(NamedTuple):
    """Rows of a board, and the state that they all come from."""

    prior: Prior
    items: int
    """How many items have a live vote: in all, in the category, or in the given set."""
    votes: int
    rows: list[Row]
    version: int
    """How many events and rows of totals had been counted."""
    next: str | None = None
    """In a scroll, the cursor of the following page."""
    as_of: str | None = None
    """Under a window or a half-life, the time on the board's clock, in ISO 8601."""
    since: str | None = None
    """The start of the window."""

    def __repr__(self) -> str:
        return _shown(self)

    def document(self) -> dict[str, Any]:
        """Return the page as plain data: the JSON of the command line and of HTTP."""
        rows = [row.document() for row in self.rows]
        return _filled(self) | {"prior": _filled(self.prior), "rows": rows}


class Lookup(NamedTuple):
    """One item."""

    row: Row | None
    votes: int
    prior: Prior
    version: int
    percentile: float | None = None
    """Of the items on the board, how many in 100 score no higher."""
    reason: str | None = None
    """Why it has no row."""
    as_of: str | None = None
    since: str | None = None

    def __repr__(self) -> str:
        return _shown(self)

    def document(self) -> dict[str, Any]:
        return _filled(self) | {"row": self.row and _filled(self.row), "prior": _filled(self.prior)}


class Match(NamedTuple):
    """An item that a search found."""

    item: str
    votes: int
    name: str | None = None

    def __repr__(self) -> str:
        return _shown(self)

    def document(self) -> dict[str, Any]:
        return _filled(self)


class Explanation(NamedTuple):
    """Why an item scores as it does: `own_share × own + prior_share × target − margin`."""

    item: str
    method: str
    rank: int | None
    score: float
    votes: int
    mean: float
    prior: Prior
    own: float
    """What its own votes say: their mean, or for some methods the share that is positive."""
    own_share: float
    target: float
    """What the method assumes before any vote."""
    prior_share: float
    margin: float
    """What a cautious method takes off for doubt."""
    next_item: str | None
    """The nearest item with a higher score."""
    votes_to_next: int | None
    """The fewest top votes that would bring it level with that item. None if none would."""
    version: int
    interval: float | None = None
    low: float | None = None
    high: float | None = None
    name: str | None = None
    next_name: str | None = None
    reason: str | None = None
    """Why it has no rank."""
    weight: float | None = None
    as_of: str | None = None
    since: str | None = None

    def __repr__(self) -> str:
        return _shown(self)

    def document(self) -> dict[str, Any]:
        return _filled(self) | {"prior": _filled(self.prior)}
