"""CSV and its kin, as columns of text with exact line numbers.

Arrow reads a block in which each line is one full record. Any other block, with blank or uneven
rows or a cell that spans lines, goes to Python's reader, which can say where each record is.
"""

import csv
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamrank_consumers.batch import Batch, Table, Wanted
from streamrank_consumers.errors import SourceError
from streamrank_consumers.layout import Layout, find_layout, is_well_quoted, one_character, split
from streamrank_consumers.text import LONGEST_RECORD, Block, at_lines, check_length


def delimited(stream: Iterator[Block], name: str, wanted: Wanted) -> Iterator[Batch]:
    csv.field_size_limit(4 * LONGEST_RECORD)
    first = next(stream)
    layout = find_layout(first.text, wanted)
    reader = _Reader(name, layout, wanted.places(layout.names))
    above = layout.lines_above
    below = Block(first.text.split(b"\n", above)[-1], first.line + above, first.lines - above)

    unfinished = None
    for block in chain([below], stream):
        text = block.text
        if layout.separator != reader.delimiter:
            text = text.replace(layout.separator.encode(), reader.delimiter.encode())
        block = block._replace(text=text)
        if unfinished:
            check_length(unfinished.text, name, unfinished.line)
            block = Block(unfinished.text + text, unfinished.line, unfinished.lines + block.lines)
        quick = reader.quickly(block)
        batch, unfinished = (quick, None) if quick else reader.carefully(block)
        yield batch
    if unfinished:
        raise reader.stray_quote(unfinished.line)


class _Reader:
    def __init__(self, name: str, layout: Layout, places: list[int]) -> None:
        self.delimiter = one_character(layout.separator)
        self._name, self._names, self._places = name, layout.names, places
        self._width = max((at + 1 for at, cell in enumerate(layout.names) if cell), default=0)
        # Put after a block, this row comes out whole unless the block ends inside quotes.
        self._end_row = ["\0"] * max(len(layout.names), 1)
        self._end_line = self.delimiter.join(self._end_row) + "\n"

    def stray_quote(self, line: int) -> SourceError:
        advice = "quote the whole cell, and double each quote inside it"
        return SourceError(f"{self._name}:{line}: a quote opens here and is left open; {advice}")

    def _misfit(self, cells: int) -> str:
        causes = " (a cell holds an unquoted separator, or a column has no name)"
        return f"expected {self._width} fields, found {cells}{causes * (cells > self._width)}"

    def quickly(self, block: Block) -> Batch | None:
        """Read a block with Arrow, or return None if its lines are not plain records."""
        text, quoted = block.text, b'"' in block.text
        padded = b" " in text or (b"\t" in text and (quoted or self.delimiter != "\t"))
        text += self._end_line.encode() * quoted
        numbers = [str(place) for place in range(len(self._names))]
        picked = [numbers[place] for place in self._places]
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(text),
                pa.csv.ReadOptions(
                    use_threads=False, block_size=len(text) + 1, column_names=numbers
                ),
                pa.csv.ParseOptions(delimiter=self.delimiter),
                pa.csv.ConvertOptions(
                    include_columns=picked, column_types=dict.fromkeys(picked, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != block.lines + quoted:
            return None
        columns = [table[number].chunk(0)[: block.lines] for number in picked]
        if padded:
            columns = [pc.ascii_trim(column, " \t") for column in columns]
            if quoted and any(pc.any(pc.starts_with(column, '"')).as_py() for column in columns):
                return None  # Arrow does not see a quote that follows a space.
        if not any(pc.min(pc.binary_length(column)).as_py() for column in columns):
            return None  # There may be a row of empty cells.
        records = Table(self._names, dict(zip(self._places, columns, strict=True)), block.lines)
        return Batch(records, at_lines(self._name, range(block.line, block.line + block.lines)))

    def carefully(self, block: Block) -> tuple[Batch, Block | None]:
        """Read a block row by row. Also return its last record, if that runs on past the block."""
        lines = [line + "\n" for line in block.text.decode(errors="surrogateescape").split("\n")]
        *records, (_, last) = split([*lines[:-1], self._end_line], self.delimiter)
        rows: list[list[str]] = []
        numbers, faults, taken = [], {}, 0
        for through, cells in records:
            fits = len(cells) >= self._width and not any(cells[len(self._names) :])
            # A stray quote swallows the lines up to the next one, so this cannot be skipped.
            if through > taken + 1 and not (
                fits and is_well_quoted(lines[taken:through], self.delimiter)
            ):
                raise self.stray_quote(block.line + taken)
            if any(cells):
                if not fits:
                    faults[len(rows)] = self._misfit(len(cells))
                rows.append(cells + [""] * (len(self._names) - len(cells)))
                numbers.append(block.line + taken)
            taken = through

        columns = {place: [row[place] for row in rows] for place in self._places}
        table = Table(self._names, columns, len(rows))
        batch = Batch(table, at_lines(self._name, numbers), faults=faults)
        if last == self._end_row:
            return batch, None
        rest = "".join(lines[taken:-1]).encode(errors="surrogateescape")
        return batch, Block(rest, block.line + taken, block.lines - taken)
