"""Rows as aligned text or as CSV. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rich.cells import cell_len

# Where lists are split by semicolons or tabs, a cell starts after each, whatever our quotes say.
_FORMULA = re.compile(
    r"\A(?![+-]?\d+(\.\d+)?\Z)(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
    r'|(?<=[;\t\r\n])(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])'
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape what a terminal would act on."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[str]) -> str:
    """Lay out a table. The columns named in `left` are aligned left, and the rest right."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if header[column] in left else padding + cell

    lines = ("  ".join(padded(cell, column) for column, cell in enumerate(row)) for row in cells)
    return "\n".join(line.rstrip(" ") for line in lines)


def as_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Write CSV, with a `'` before any text that a spreadsheet would run as a formula."""
    lines = []
    for row in header, *rows:
        line = io.StringIO()
        csv.writer(line).writerow(
            _FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row
        )
        lines.append(line.getvalue().removesuffix("\r\n"))
    return "\n".join(lines)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
