"""Parquet, reading only the columns that are asked for."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet

from streamrank_consumers.batch import Batch, Table, Wanted, flattened

_ROWS = 1 << 16


def parquet(source: BinaryIO | pa.NativeFile, name: str, wanted: Wanted) -> Iterator[Batch]:
    """Yield the rows."""
    file = pa.parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20)
    names = flattened(file.schema_arrow.empty_table()).column_names
    places = wanted.places(names)
    picked = [names[place] for place in places]
    done = 0
    for rows in file.iter_batches(_ROWS, columns=picked, use_threads=False):
        flat = flattened(pa.table(rows))
        found = dict(zip(flat.column_names, flat.columns, strict=True))
        columns = {place: found[names[place]].chunk(0) for place in places}
        yield Batch(
            Table(names, columns, len(rows)),
            lambda row, above=done: f"{name}: row {above + row + 1}",  # type: ignore[misc]
        )
        done += len(rows)
