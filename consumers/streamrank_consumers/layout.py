"""Find a CSV file's separator and header, below any title."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamrank_consumers.batch import Wanted

_SEPARATORS = ("::", "\t", ";", "|", ",")  # The later, the likelier to be inside a cell.
_DECLARED = re.compile(r'"?sep=([\t !#-~])', re.IGNORECASE)  # Excel's first line.
_LINES_SEARCHED = 100

_Rows = list[list[str]]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    """From the header. With no header they are the columns' numbers, from 1."""
    lines_above: int
    """How many lines come before the data."""


def one_character(separator: str) -> str:
    """Return the separator, or a stand-in for a longer one: parsers take one character."""
    return separator if len(separator) == 1 else "\x1f"


def split(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's trimmed cells, after the number of lines that it and those above take."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip(" \t\n") for cell in cells]


def is_well_quoted(lines: Iterable[str], delimiter: str) -> bool:
    """Tell whether each closing quote ends its cell."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def find_layout(text: bytes, wanted: Wanted) -> Layout:
    """Read the layout from the start of a file."""
    lines = text.decode(errors="replace").split("\n", _LINES_SEARCHED)[:-1]
    readings = {}
    for separator, rows in _readings(lines):
        readings[separator] = rows
        for number, cells in enumerate(rows, 1):
            if len(cells) > 1 and wanted.is_header(cells):
                return _under_header(separator, lines, rows, number)

    separator = max(readings, key=lambda separator: _evenness(readings[separator]))
    rows = readings[separator]
    first = next((at for at, cells in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    if wanted.is_data(rows[first]):
        return Layout(separator, [str(number + 1) for number in range(len(rows[first]))], first)
    return _under_header(separator, lines, rows, first + 1)


def _readings(lines: list[str]) -> Iterator[tuple[str, _Rows]]:
    """Split the lines by each separator that the file may have."""

    def rows_by(separator: str) -> _Rows:
        delimiter = one_character(separator)
        return [next(split([line.replace(separator, delimiter)], delimiter))[1] for line in lines]

    if declared := _DECLARED.match(lines[0]):
        yield declared[1], [[], *rows_by(declared[1])[1:]]
        return
    evenest = 0
    for separator in _SEPARATORS:
        yield separator, (rows := rows_by(separator))
        evenest = max(evenest, _evenness(rows))
    if _evenness(rows := rows_by(" ")) > max(2 * evenest, 1):  # Any text has spaces.
        yield " ", rows


def _under_header(separator: str, lines: list[str], rows: _Rows, above: int) -> Layout:
    """R gives its first column, of row names, no cell in the header."""
    names = rows[above - 1]
    below = [at for at in range(above, len(rows)) if any(rows[at])]
    labels = [rows[at][0] for at in below]
    if all(len(rows[at]) == len(names) + 1 for at in below) and any(rows[at][-1] for at in below):
        quoted = all(lines[at].startswith('"') for at in (above - 1, *below))
        counted = labels == [str(number + 1) for number in range(len(labels))]
        distinct = len(set(labels)) == len(labels) and all(map(str.isdecimal, labels))
        # Between commas, a bare number may as well be an id, and the extra cell some decimals.
        if distinct if quoted else counted and len(labels) > 1 and separator != ",":
            names = ["", *names]
    return Layout(separator, names, above)


def _evenness(rows: _Rows) -> int:
    """Count the rows that have the commonest width above one."""
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
