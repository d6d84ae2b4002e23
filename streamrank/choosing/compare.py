"""The same votes ranked by several methods, and under several weights of the prior."""

from collections.abc import Callable, Sequence
from typing import Any

from streamrank.core.results import Row
from streamrank.errors import SettingError
from streamrank.ranker import Ranker

MULTIPLES = 0, 0.25, 0.5, 1, 2, 4
"""Of the C in use."""

_HEAVIEST = 1e12


def compare(
    ranker: Ranker,
    methods: Sequence[str],
    settings: dict[str, Any],
    top: int,
    category: str | None,
    announce: Callable[[str], None],
) -> dict[str, Any]:
    """Return each method's view of the items that any of them has in its top, as plain data.

    `settings` apply to every method. The rows are in the order of the first.
    """
    chance = settings.get("interval") or 0.95
    settings = settings | {"method": "bayes", "interval": None}

    def supported(what: str, **changes: Any) -> Ranker | None:
        try:
            other = ranker.under(**settings | changes)
            other.top(0)  # What the totals lack shows at the first read.
        except SettingError as error:
            announce(f"left out {what}: {error}")
            return None
        return other

    rankers = {name: other for name in methods if (other := supported(name, method=name))}
    if not rankers:
        raise SettingError("none of these methods can rank this input")
    leaders = (row.item for other in rankers.values() for row in other.top(top, 0, category))
    items = list(dict.fromkeys(leaders))
    places = {name: _rows(other, items, top, category) for name, other in rankers.items()}
    credible = supported("the credible interval", interval=chance)
    bayes = credible or ranker.under(**settings)
    page = bayes.page(top, 0, category)

    counts_ups = ranker.scale.binary and not ranker.settings.half_life  # A faded mean hides them.
    rows: list[dict[str, Any]] = [
        _item(row)
        | ({"positive": round((row.mean or 0) * row.votes)} if counts_ups else {})
        | {"bayes": row.score, "low": row.low, "high": row.high}
        | {"methods": {name: _place(places[name][at]) for name in places}}
        for at, row in enumerate(_rows(bayes, items, top, category))
    ]
    first = next(iter(rankers))
    rows.sort(key=lambda row: row["methods"][first]["rank"])

    # No multiple of 0 shows anything, so the mean count stands in for it.
    base = page.prior.weight or page.votes / max(page.items, 1)
    weights = sorted({min(base * multiple, _HEAVIEST) for multiple in MULTIPLES})
    return page.document() | {
        "interval": chance if credible else None,
        "methods": list(rankers),
        "rows": rows,
        "weights": weights,
        "by_weight": _by_weight(ranker, settings, weights, page.rows, category),
    }


def _by_weight(
    ranker: Ranker,
    settings: dict[str, Any],
    weights: list[float],
    leaders: list[Row],
    category: str | None,
) -> list[dict[str, Any]]:
    items = [row.item for row in leaders]
    each: list[dict[str, Any]] = [settings | {"prior_weight": c, "damping": 1} for c in weights]
    columns = [_rows(ranker.under(**changed), items, len(items), category) for changed in each]
    return [
        _item(row) | {"places": [_place(column[at]) for column in columns]}
        for at, row in enumerate(leaders)
    ]


def _rows(ranker: Ranker, items: list[str], top: int, category: str | None) -> list[Row]:
    """Return these items' rows. Every method has the same items on its board."""
    known = {row.item: row for row in ranker.top(top, 0, category)}  # A lookup costs O(items).
    return [row for item in items if (row := known.get(item) or ranker.get(item, category))]


def _item(row: Row) -> dict[str, Any]:
    faded = {} if row.weight is None else {"weight": row.weight}
    return {"item": row.item, "name": row.name, "votes": row.votes, **faded, "mean": row.mean}


def _place(row: Row) -> dict[str, Any]:
    return {"rank": row.rank, "score": row.score}
