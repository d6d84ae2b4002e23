"""What the ledger hands on to the tallies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

DELTA = np.dtype([("item", "i4"), ("rating", "i4"), ("sign", "i4"), ("time", "i8")], align=True)

Deltas = NDArray[np.void]
"""Votes that begin (sign 1) or cease (sign -1) to count, in order, with the columns of DELTA."""

_RAW = np.dtype(f"V{DELTA.itemsize}")  # NumPy moves such rows several times as fast.


def votes_of(item: Any, rating: Any, time: Any) -> Deltas:
    votes = np.empty(len(time), DELTA)
    votes["item"], votes["rating"], votes["sign"], votes["time"] = item, rating, 1, time
    return votes


def undone(deltas: Deltas) -> Deltas:
    opposite = joined(deltas)
    opposite["sign"] *= -1
    return opposite


def joined(*parts: Deltas) -> Deltas:
    return np.concatenate([np.zeros(0, _RAW), *(part.view(_RAW) for part in parts)]).view(DELTA)


def picked(deltas: Deltas, rows: Any) -> Deltas:
    """Return `deltas[rows]`, for a mask or an array of places."""
    return deltas.view(_RAW)[rows].view(DELTA)  # type: ignore[no-any-return]
