"""The flat arrays that all state is made of."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt32s = NDArray[np.uint32]
Slots = Int32s | Int64s

State = dict[str, Any]
"""Part of a store: arrays, plain values and further States. Arrays are views, valid until the next
write, unless they are `settled`."""

_Array = TypeVar("_Array", bound=NDArray[Any])


def grown(array: _Array, length: int) -> _Array:
    """Return `array` if it has `length` rows, or else a longer copy padded with zeros."""
    if length <= len(array):
        return array
    # Pages that are never written take no memory, so generous growth only saves copies.
    longer: Any = np.zeros((max(length, 4 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer  # type: ignore[no-any-return]


def settled(array: _Array) -> _Array:
    """Return a read-only view, of rows that no later write will change."""
    view = array.view()
    view.flags.writeable = False
    return view


def detached(state: State) -> State:
    """Return a State that later writes leave as it is."""

    def kept(part: Any) -> Any:
        if isinstance(part, np.ndarray) and part.flags.writeable:
            return part.copy()
        return detached(part) if isinstance(part, dict) else part

    return {name: kept(part) for name, part in state.items()}


def distinct(columns: Sequence[Floats]) -> tuple[Int64s, Int32s]:
    """Return one row for each different set of values, and for each row which of those it equals.

    >>> [part.tolist() for part in distinct([np.array([7.0, 8, 7]), np.zeros(3)])]
    [[2, 1], [0, 1, 0]]
    """
    rows = np.column_stack(columns)
    kind, buffers = pa.binary(rows.itemsize * len(columns)), [None, pa.py_buffer(rows)]
    coded = pa.Array.from_buffers(kind, len(rows), buffers).dictionary_encode()
    codes, examples = coded.indices.to_numpy(), np.empty(len(coded.dictionary), np.int64)
    examples[codes] = np.arange(len(rows))
    return examples, codes


def once_each(function: Callable[..., Floats], *columns: Floats) -> Floats:
    """Return `function(*columns)` for a dear function of rows that often repeat."""
    if np.size(columns[0]) <= 32:
        return function(*columns)
    examples, codes = distinct(columns)
    return function(*(column[examples] for column in columns))[codes]
