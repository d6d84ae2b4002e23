"""Loops that start as plain Python, and are compiled once there is enough work to pay for it.

Loading Numba takes about as long as folding `PLAIN_ROWS` events without it. Both modes run the
same source and leave the same state, so a kernel must widen narrow integers itself, with
`np.int64`: NumPy keeps them narrow where Numba does not.
"""

import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamrank.core.tables.arrays import Bytes

PLAIN_ROWS = 10_000

_P = ParamSpec("_P")
_R = TypeVar("_R")

_kernels: "list[Kernel[..., Any]]" = []
_helpers: list[Callable[..., Any]] = []
_rows_seen = 0
_switching = threading.Lock()


class Kernel(Generic[_P, _R]):
    """Decorates a loop over arrays. Compiled, it runs without the GIL."""

    def __init__(self, source: Callable[_P, _R]) -> None:
        self.source = source
        self.run: Callable[_P, _R] = np.errstate(over="ignore")(source)  # Hashes wrap around.
        _kernels.append(self)


def helper(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Let kernels call `function`."""
    _helpers.append(function)
    return function


def expect(rows: int) -> None:
    """Announce `rows` of work, and switch to compiled kernels when the total calls for it."""
    global _rows_seen
    if _rows_seen >= PLAIN_ROWS:
        return
    with _switching:
        if _rows_seen < PLAIN_ROWS <= _rows_seen + rows:
            from streamrank.core.tables import native

            native.register(_helpers, prefetch, word)
            for kernel in _kernels:
                kernel.run = native.compiled(kernel.source)
        _rows_seen += rows


def prefetch(array: NDArray[Any], row: Any) -> None:
    """Ask the processor to start loading a row, which need not exist. A no-op until compiled."""


def word(data: Bytes, start: Any, stop: Any) -> Any:
    """Return the first 8 bytes or fewer of `data[start:stop]` as one little-endian integer."""
    chunk = data[start : min(start + 8, stop)].tobytes().ljust(8, b"\0")
    return np.int64(int.from_bytes(chunk, "little", signed=True))
