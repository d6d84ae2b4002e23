"""Log files, streamed in bounded memory. The format is told from the content, never the name."""

import codecs
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, dropwhile
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from streamrank_consumers.batch import Batch, Wanted
from streamrank_consumers.delimited import delimited
from streamrank_consumers.documents import json_document, record_ends
from streamrank_consumers.errors import SourceError
from streamrank_consumers.text import blocks, json_lines

STANDARD_INPUT = "-"

_HEAD_BYTES = 1 << 16
_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",  # A frame of data, or one to skip.
    rb"BZh[1-9]1AY&SY": "bz2",
}
_REFUSALS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive; save it as CSV, or unpack it",
    rb"\xfd7zXZ": "packed with xz; pipe it in from xzcat",
    rb"\xff\xfe|\xfe\xff": "UTF-16 or UTF-32, not UTF-8; save it as UTF-8",
    rb"[^\0]{0,1023}\0": "not UTF-8 text or Parquet, since it holds NUL; save it as UTF-8 CSV",
    rb'[^\[{\w]{0,9}\w[^\[{]*\n\[\s*\{\s*"\w': "a JSON array with other text above it; remove that",
}
_ARRAY = re.compile(rb"\[\s*[\[\]{]")
_OBJECT = re.compile(rb"\{(?![\w-]+\})")  # A row of CSV may start with a {GUID}.
_OBJECT_OVER_LINES = re.compile(rb'\{[^\r\n]*[\r\n]\s*"')
_OBJECT_BELOW_BAD_LINES = re.compile(rb'(.*\n){1,5}\{ *"[^"\n]+" *:.*\}\r?(\n|\Z)')


def display_name(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def read_file(path: str, wanted: Wanted) -> Iterator[Batch]:
    """Yield the records of a JSON, CSV or Parquet file, or of standard input."""
    name = display_name(path)
    try:
        stdin = path == STANDARD_INPUT
        with nullcontext(sys.stdin.buffer) if stdin else Path(path).open("rb") as file:
            for batch in _batches(file, name, wanted):
                yield replace(batch, bytes_read=file.tell() if file.seekable() else 0)
    except (OSError, pa.ArrowException) as error:
        raise SourceError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


class _Peeked(io.RawIOBase):
    """A stream whose `head` can be seen before it is read. A pipe's own `peek` may give 1 byte."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.head = self._unread = read(_HEAD_BYTES)

    def readable(self) -> bool:
        return True

    def read(self, size: int = _HEAD_BYTES) -> bytes:
        start, self._unread = self._unread[:size], self._unread[size:]
        return start + self._read(size - len(start))


def _batches(file: BinaryIO, name: str, wanted: Wanted) -> Iterator[Batch]:
    source = _Peeked(file.read)
    if codec := _look_up(_CODECS, source.head):
        source = _Peeked(pa.input_stream(source, codec).read)
    if not source.head.startswith(b"PAR1"):
        yield from _text(source, name, wanted)
        return

    from streamrank_consumers.parquet import parquet  # Slow to import.

    if file.seekable() and not codec:
        yield from parquet(file, name, wanted)
    else:
        with tempfile.TemporaryFile() as copy:  # Parquet is read from its end.
            shutil.copyfileobj(source, copy)
            yield from parquet(copy, name, wanted)


def _text(source: _Peeked, name: str, wanted: Wanted) -> Iterator[Batch]:
    if refusal := _look_up(_REFUSALS, source.head):
        raise SourceError(f"{name}: this is {refusal}")
    head = source.head.removeprefix(codecs.BOM_UTF8).lstrip()
    if _ARRAY.match(head):
        return json_document(source.read, name, array=True)
    is_json = _OBJECT.match(head)
    if is_json and (_OBJECT_OVER_LINES.match(head) or len(record_ends(head.splitlines()[0])) > 1):
        return json_document(source.read, name, array=False)

    stream = dropwhile(lambda block: block.text.isspace(), blocks(source.read, name))
    first = next(stream, None)
    if first is None:
        return iter(())
    if is_json or _OBJECT_BELOW_BAD_LINES.match(head):
        return json_lines(chain([first], stream), name)
    return delimited(chain([first], stream), name, wanted)


def _look_up(signatures: dict[bytes, str], head: bytes) -> str | None:
    return next((kind for start, kind in signatures.items() if re.match(start, head)), None)
