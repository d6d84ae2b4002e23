"""Log files, streamed in bounded memory. The format is told from the content."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from io import BufferedReader
from itertools import chain, dropwhile
from pathlib import Path
from typing import cast

import pyarrow as pa

from streamrank_consumers.batch import Batch, Wanted
from streamrank_consumers.delimited import delimited
from streamrank_consumers.errors import SourceError
from streamrank_consumers.text import blocks, json_lines

STANDARD_INPUT = "-"
_CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}


def display_name(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def read_file(path: str, wanted: Wanted) -> Iterator[Batch]:
    """Yield the records of a JSON Lines, CSV or Parquet file, or of standard input."""
    name = display_name(path)
    try:
        stdin = path == STANDARD_INPUT
        with nullcontext(sys.stdin.buffer) if stdin else Path(path).open("rb") as file:
            for batch in _batches(cast(BufferedReader, file), name, wanted):
                yield replace(batch, bytes_read=file.tell() if file.seekable() else 0)
    except (OSError, pa.ArrowException) as error:
        raise SourceError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def _batches(file: BufferedReader, name: str, wanted: Wanted) -> Iterator[Batch]:
    suffix = Path(name).suffix.lower()
    if file.peek(4).startswith(b"PAR1"):
        from streamrank_consumers.parquet import parquet  # Slow to import.

        if not file.seekable():
            raise SourceError(f"{name}: Parquet cannot be read from a pipe; name the file")
        return parquet(file, name, wanted)

    source = pa.input_stream(file, _CODECS[suffix]) if suffix in _CODECS else file
    stream = dropwhile(lambda block: block.text.isspace(), blocks(source.read, name))
    first = next(stream, None)
    if first is None:
        return iter(())
    start = first.text.lstrip()[:1024]
    if b"\0" in start:
        raise SourceError(f"{name}: this is not UTF-8 text or Parquet; save it as UTF-8 CSV")
    if start.startswith(b"[") and start[1:].lstrip().startswith(b"{"):
        raise SourceError(f"{name}: this is a JSON array; write one object a line (jq -c '.[]')")
    if start.startswith(b"{") or suffix in (".jsonl", ".ndjson"):
        return json_lines(chain([first], stream), name)
    return delimited(chain([first], stream), name, wanted)
