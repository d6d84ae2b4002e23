"""Tables of totals: votes that are already counted, one item to a row."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streamrank.core.arrays import Bools, Floats, Int64s
from streamrank.core.events import Totals
from streamrank.decode import columns
from streamrank.decode.columns import Faults
from streamrank.decode.scales import scale_of
from streamrank.decode.validate import Found, categories_in, items_in, reject
from streamrank.decode.values import NUMBERS, is_nan, shown
from streamrank.errors import EventError, SettingError
from streamrank.scale import BINARY, Scale
from streamrank_consumers.batch import Column

MOST_VOTES = 10**10
"""In one cell."""

_SHAPES = {"count", "positive"}, {"count", "sum"}, {"count", "mean"}, {"positive", "negative"}
_GROUPED = re.compile(
    r"([+-]?[1-9]\d{0,2}([,.'’ \xa0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?"
)
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)


def level_role(level: int) -> str:
    return f"level{level + 1}"


def check_shape(given: Collection[str]) -> None:
    """Raise SettingError unless these kinds of column make up a table of totals."""
    if set(given) not in (*_SHAPES, {"levels"}):
        raise SettingError(
            "totals are count with one of positive, sum and mean; or positive with negative; "
            f"or levels. Given: {', '.join(given) or 'none'}"
        )


def pick_totals_scale(roles: Collection[str], batches: Iterable[Found]) -> Scale:
    if "positive" in roles:
        return BINARY
    if levels := _levels_in(roles):
        if levels not in (2, 5):
            raise SettingError(f"{levels} levels fit more than one scale; pass --scale LOW:HIGH")
        return BINARY if levels == 2 else Scale(1.0, 5.0)
    means: list[float] = []
    for found in batches:
        counts = _numbers(found, "count", {})
        sums = _sums(found, counts, {})
        rated = (counts > 0) & np.isfinite(sums)
        means += (sums[rated] / counts[rated]).tolist()
    if means and 0 <= min(means) < max(means) <= 1:
        raise SettingError("the means are all from 0 to 1; pass --scale binary or --scale 0:1")
    # A mean of 4.5 is no sign of half stars, but one under 1 is.
    return scale_of(Counter(math.ceil(mean) if mean > 1 else mean for mean in means))


def validate_totals(found: Found, scale: Scale) -> tuple[Totals, Faults, int]:
    faults: Faults = {}
    items, named = items_in(found, faults), categories_in(found, faults)
    counts, levels, sums = _counts(found, scale, faults)
    keep = found.sound(faults)
    totals = Totals(
        items.only(keep),
        named and named.only(keep),
        counts[keep].astype(np.int64),
        levels,
        None if sums is None else sums[keep],
    )
    return totals, *found.left_out(faults)


def _counts(
    found: Found, scale: Scale, faults: Faults
) -> tuple[Floats, list[float] | None, Floats | None]:
    """Return the last three fields of `Totals`, with any values in the rows that have a fault."""
    given = found.fields

    def counted(role: str) -> Floats:
        return np.nan_to_num(_numbers(found, role, faults))  # A pivot table leaves 0 blank.

    if levels := _levels_in(given):
        ratings = scale.levels(levels)
        if not all(map(scale.holds, ratings)):
            raise SettingError(f"the scale {scale} has 2 levels, not {levels}")
        return np.column_stack([counted(level_role(at)) for at in range(levels)]), ratings, None
    if {"positive", "negative"} & given.keys() and not scale.binary:
        raise SettingError(f"totals of positive votes need the scale binary, not {scale}")
    if "negative" in given:
        return np.column_stack([counted("negative"), counted("positive")]), [0.0, 1.0], None

    counts = _numbers(found, "count", faults)
    role = next((role for role in ("positive", "mean") if role in given), "sum")
    sums = _numbers(found, role, faults) if role == "positive" else _sums(found, counts, faults)
    reject(faults, np.isnan(counts) & (np.nan_to_num(sums) != 0), "the count is missing")
    counts = np.nan_to_num(counts)
    reject(faults, np.isnan(sums) & (counts > 0), f"the {role} is missing")
    sums = np.nan_to_num(sums)
    slack = 1e-9 * (1 + counts)
    outside = (sums < counts * scale.low - slack) | (sums > counts * scale.high + slack)
    problem = f"the mean of these totals is outside the scale {scale}"
    reject(faults, outside, "positive is above count" if role == "positive" else problem)
    if not scale.binary:
        return counts[:, None], None, sums
    if role == "sum":
        reject(faults, sums % 1 != 0, "a sum of binary votes must be a whole number")
    return np.column_stack([counts - np.rint(sums), np.rint(sums)]), [0.0, 1.0], None


def _levels_in(roles: Collection[str]) -> int:
    return sum(role.startswith("level") for role in roles)


def _sums(found: Found, counts: Floats, faults: Faults) -> Floats:
    if "mean" in found.fields:
        return _numbers(found, "mean", faults) * counts
    return _numbers(found, "sum", faults)


def _numbers(found: Found, role: str, faults: Faults) -> Floats:
    """Return a column's numbers, with NaN for a gap."""
    column: Column = found.fields.get(role, [None] * len(found.rows))

    def shortcut(array: pa.Array) -> tuple[Int64s, Bools] | None:
        if pa.types.is_boolean(array.type):
            return None
        if role not in ("sum", "mean") and not pa.types.is_floating(array.type):
            array = array.cast(pa.int64())  # As a count, "1.234" is over a thousand.
        numbers = array.cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
        return numbers.view(np.int64), _fits(numbers, role)

    return columns.convert(column, shortcut, partial(_bits, role=role), faults).view(np.float64)


def _bits(value: Any, role: str) -> int:
    return int(np.float64(number_in(value, role)).view(np.int64))


@np.errstate(invalid="ignore")
def _fits(number: Any, role: str) -> Any:
    if role in ("sum", "mean"):
        return np.abs(number) < 1e15
    return (number >= 0) & (number <= MOST_VOTES) & (np.mod(number, 1) == 0)


def number_in(value: Any, role: str) -> float:
    """Read a count, a sum or a mean as people write it. A gap is NaN.

    >>> [number_in(text, "count") for text in ("119,746", "119.746", "1 234", "12.0")]
    [119746.0, 119746.0, 1234.0, 12.0]
    >>> number_in("1.234,5", "sum"), number_in("4,333", "mean")
    (1234.5, 4.333)
    """
    text = value.strip() if isinstance(value, str) else None
    if value is None or text == "" or is_nan(value):
        return math.nan
    if isinstance(value, NUMBERS) and not isinstance(value, bool):
        number = float(min(max(value, -1e300), 1e300) if isinstance(value, int) else value)
    elif text and len(text) < 100 and (_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)):
        number = _parsed(text, role)
    else:
        raise EventError(f"{role} {shown(value)} is not a number")
    if not _fits(number, role):
        wanted = "in range" if role in ("sum", "mean") else f"a whole number up to {MOST_VOTES:,}"
        raise EventError(f"{role} {shown(value)} is not {wanted}")
    return number


def _parsed(text: str, role: str) -> float:
    grouped, plain = _GROUPED.fullmatch(text), _PLAIN.fullmatch(text)
    if grouped and plain:  # One mark, then three digits.
        if role == "mean" or (role == "sum" and "." in text):
            grouped = None
        elif text.endswith(".000"):
            raise EventError(f"{role} {text!r} may have decimals or thousands; write digits only")
    if grouped:
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    return float(text.replace(",", "."))
