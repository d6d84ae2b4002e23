"""Find a CSV file's separator and header, below any title."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamrank_consumers.batch import Wanted

_SEPARATORS = ("::", "\t", ";", "|", ",")  # The later, the likelier to be inside a cell.
_LINES_SEARCHED = 100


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
    for separator in _SEPARATORS:
        delimiter = one_character(separator)
        rows = [next(split([line.replace(separator, delimiter)], delimiter))[1] for line in lines]
        readings[separator] = rows
        for number, cells in enumerate(rows, 1):
            if wanted.is_header(cells):
                return Layout(separator, cells, number)

    separator = max(readings, key=lambda separator: _evenness(readings[separator]))
    rows = readings[separator]
    first = next((at for at, cells in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    cells = rows[first]
    if wanted.is_data(cells):
        return Layout(separator, [str(number + 1) for number in range(len(cells))], first)
    return Layout(separator, cells, first + 1)


def _evenness(rows: list[list[str]]) -> int:
    """Count the rows that have the commonest width above one."""
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
