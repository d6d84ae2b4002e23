"""Pages of the board as a table, JSON or CSV."""

import json
from typing import Any

from streamrank.cli.period import period
from streamrank.cli.tables import aligned, as_csv, counted, printable

_FORMATS = {
    "rank": "d",
    "item": "s",
    "score": ".4f",
    "votes": ",",
    "weight": ",.2f",
    "mean": ".3f",
    "low": ".4f",
    "high": ".4f",
    "move": "s",
    "name": "s",
}
_ALWAYS = "rank", "item", "score", "votes", "mean"

_Document = dict[str, Any]


def render(page: _Document, form: str, settings: _Document | None = None) -> str:
    if form == "json":
        return json.dumps(page, indent=2)
    return _csv(page["rows"]) if form == "csv" else _table(page, settings or {})


def render_categories(pages: dict[str, _Document], form: str, settings: _Document) -> str:
    if form == "json":
        return json.dumps({"categories": pages}, indent=2)
    if form == "csv":
        rows = [row | {"category": name} for name, page in pages.items() for row in page["rows"]]
        return _csv(rows, "category")
    tables = (f"{printable(name)}\n\n{_table(page, settings)}" for name, page in pages.items())
    return "\n\n\n".join(tables)


def rows_table(rows: list[_Document]) -> str:
    columns = _columns(rows)
    cells = (
        ["" if row.get(name) is None else format(row[name], _FORMATS[name]) for name in columns]
        for row in rows
    )
    return aligned(columns, cells, left=("item", "move", "name"))


def totals(page: _Document) -> str:
    return f"{counted(page['votes'], 'vote')} on {counted(page['items'], 'item')}"


def _columns(rows: list[_Document]) -> list[str]:
    return [name for name in _FORMATS if name in _ALWAYS or any(name in row for row in rows)]


def _csv(rows: list[_Document], *first: str) -> str:
    columns = [*first, *_columns(rows)]
    return as_csv(columns, (map(row.get, columns) for row in rows))


def _table(page: _Document, settings: _Document) -> str:
    return "\n".join([_board(page), *period(page, settings)])


def _board(page: _Document) -> str:
    if not page["votes"] and not page["rows"]:
        return "No votes."
    prior = f"prior mean {page['prior']['mean']:.4f}, weight {page['prior']['weight']:.2f}"
    return f"{rows_table(page['rows'])}\n\n{totals(page)}; {prior}"
