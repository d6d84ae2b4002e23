"""JSON that is not one record to a line: an array, or objects one after another.

The text is cut where a record closes, and msgspec parses each piece, so only one is held at a time.
"""

import re
from collections.abc import Callable, Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamrank_consumers.batch import Batch, Lines
from streamrank_consumers.errors import SourceError
from streamrank_consumers.text import check_length, chunks

_IS_MARK = bytes(byte in b'"[]{}' for byte in range(256))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
_PROBLEM = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")

_ARRAY = msgspec.json.Decoder(list[msgspec.Raw]).decode
_SERIES = msgspec.json.Decoder(msgspec.Raw).decode_lines  # Any white space may part the values.


def record_ends(text: bytes, depth: int = 0) -> NDArray[np.intp]:
    """Return the place after each bracket that leaves `depth` others open.

    >>> record_ends(b'[{"a": "}"}, {"b": [1]}, {"c"', 1).tolist()
    [11, 23]
    """
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    places = np.flatnonzero(np.frombuffer(text.translate(_IS_MARK), np.bool_))
    marks = np.frombuffer(text, np.uint8)[places]
    steps = _STEPS[marks] * ~np.logical_xor.accumulate(marks == ord('"'))
    return np.extract((steps < 0) & (steps.cumsum(dtype=np.int32) == depth), places) + 1


def json_document(read: Callable[[int], bytes], name: str, array: bool) -> Iterator[Batch]:
    """Yield each record as a message."""
    done = 0
    for records in _records(read, name, array):
        if text := b"\0".join(records).translate(_ONE_LINE):  # Valid JSON holds no NUL.
            yield Batch(
                Lines(text.replace(b"\0", b"\n") + b"\n", len(records)),
                lambda row, above=done: f"{name}: record {above + row + 1}",  # type: ignore[misc]
            )
        done += len(records)


def _records(read: Callable[[int], bytes], name: str, array: bool) -> Iterator[list[msgspec.Raw]]:
    # Each piece of an array is made a whole one: it is closed, and the next opens with a dummy.
    parse, close, reopen = (_ARRAY, b"]", b"[0") if array else (_SERIES, b"", b"")
    rest, line, dummies = b"", 1, 0
    for chunk in chunks(read):
        rest += chunk
        if len(ends := record_ends(rest, depth=array)):
            piece, rest = rest[: ends[-1]], reopen + rest[ends[-1] :]
            yield _parsed(parse, piece + close, name, line)[dummies:]
            line, dummies = line + piece.count(b"\n"), int(array)
        check_length(rest, name, line)
    yield _parsed(parse, rest, name, line)[dummies:]


def _parsed(
    parse: Callable[[bytes], list[msgspec.Raw]], piece: bytes, name: str, line: int
) -> list[msgspec.Raw]:
    """A fault in the syntax cannot be skipped: nothing says where the next record starts."""
    try:
        return parse(piece)
    except RecursionError:
        problem = "it is nested too deeply"
    except msgspec.DecodeError as error:
        found = _PROBLEM.fullmatch(str(error))
        problem = found[1] if found else "it is cut short"
        line += piece.count(b"\n", 0, int(found[2]) if found else len(piece.rstrip()))
    raise SourceError(f"{name}:{line}: not valid JSON: {problem}")
