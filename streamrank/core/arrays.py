"""The flat arrays that all state is made of."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt32s = NDArray[np.uint32]

_Array = TypeVar("_Array", bound=NDArray[Any])


def grown(array: _Array, length: int) -> _Array:
    """Return `array` if it has `length` rows, or else a longer copy padded with zeros."""
    if length <= len(array):
        return array
    # Pages that are never written take no memory, so generous growth only saves copies.
    longer: Any = np.zeros((max(length, 4 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer  # type: ignore[no-any-return]
