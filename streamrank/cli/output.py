"""A page of the board as a table, JSON or CSV. Ids are users' text, and stay text in each."""

import csv
import io
import json
import re
from typing import Any

from rich.cells import cell_len

_COLUMNS = "rank", "item", "score", "votes", "mean"
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def render(page: dict[str, Any], form: str) -> str:
    return {"table": _table, "json": _json, "csv": _csv}[form](page)


def _json(page: dict[str, Any]) -> str:
    return json.dumps(page, indent=2)


def _csv(page: dict[str, Any]) -> str:
    lines = [",".join(_COLUMNS)]
    for row in page["rows"]:
        item = "'" + row["item"] if _FORMULA.match(row["item"]) else row["item"]
        line = io.StringIO()
        csv.writer(line).writerow({**row, "item": item}[column] for column in _COLUMNS)
        lines.append(line.getvalue().removesuffix("\r\n"))
    return "\n".join(lines)


def _table(page: dict[str, Any]) -> str:
    if not page["votes"]:
        return "No votes."
    rows: list[tuple[str, ...]] = [_COLUMNS]
    for row in page["rows"]:
        item = _CONTROL.sub(lambda found: repr(found[0])[1:-1], row["item"])
        numbers = f"{row['score']:.4f}", f"{row['votes']:,}", f"{row['mean']:.3f}"
        rows.append((str(row["rank"]), item, *numbers))
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def aligned(cell: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if _COLUMNS[column] == "item" else padding + cell

    lines = ["  ".join(aligned(cell, column) for column, cell in enumerate(row)) for row in rows]
    prior = f"prior mean {page['prior']['mean']:.4f}, weight {page['prior']['weight']:.2f}"
    counts = [
        f"{page[kind]:,} {kind[:-1] if page[kind] == 1 else kind}" for kind in ("votes", "items")
    ]
    return "\n".join([*lines, "", f"{' on '.join(counts)}; {prior}"])
