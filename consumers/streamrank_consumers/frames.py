"""The file format of the local log: a row of frames, each a header line and then lines of JSON.

A frame is written and synced before the next begins, so only the last can be torn.
"""

import re
import zlib
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

_HEADER = re.compile(rb"#1 ([0-9a-f]{8}) ((\d{1,19}) (\d{1,10}) (\d{1,19}) (\d{1,10})\n)")
_LONGEST_HEADER = 80
_LARGEST = 1 << 30


class Frame(NamedTuple):
    first: int
    """The offset of its first record."""
    size: int
    time: int
    """In epoch milliseconds."""
    text: bytes


def framed(first: int, time: int, values: Sequence[bytes]) -> bytes:
    text = b"\n".join([*values, b""])
    checked = b"%d %d %d %d\n" % (first, len(values), time, len(text)) + text
    return b"#1 %08x " % zlib.crc32(checked) + checked


def read_frame(file: BinaryIO) -> Frame | None:
    """Read the frame that starts here, or return None if no whole one does."""
    header = _HEADER.fullmatch(file.readline(_LONGEST_HEADER))
    if not header or int(header[6]) > _LARGEST:
        return None
    text = file.read(int(header[6]))
    if zlib.crc32(text, zlib.crc32(header[2])) != int(header[1], 16):
        return None
    return Frame(int(header[3]), int(header[4]), int(header[5]), text)


def later_frame(file: BinaryIO, start: int) -> bool:
    """Tell whether a later frame was ever begun, after the broken one at `start`."""
    file.seek(start + 1)
    return any(_HEADER.search(line[-_LONGEST_HEADER:]) for line in file)
