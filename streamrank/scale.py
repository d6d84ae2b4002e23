"""The range that ratings lie in."""

from dataclasses import dataclass
from typing import Any

from streamrank.errors import SettingError

STEPS = 10_000
"""Ratings are held as whole numbers of 1/STEPS, so that sums are exact in any order."""

WIDEST = 10_000
"""The largest size of a rating. Tallies then hold 60 billion votes without overflow."""


@dataclass(frozen=True)
class Scale:
    """Ratings from `low` to `high`. The binary scale has only its two ends, 0 and 1."""

    low: float
    high: float
    binary: bool = False

    @classmethod
    def parse(cls, given: Any) -> "Scale":
        """Read `"binary"`, `"LOW:HIGH"` or a pair of numbers.

        >>> Scale.parse("-1:1") == Scale.parse((-1, 1))
        True
        """
        if isinstance(given, Scale):
            return given
        if isinstance(given, str) and given.lower() == "binary":
            return BINARY
        try:
            low, high = map(float, given.split(":") if isinstance(given, str) else given)
        except (TypeError, ValueError):
            raise SettingError(f"scale {given!r} is not binary or LOW:HIGH, such as 1:5") from None
        if not -WIDEST <= low < high <= WIDEST:
            raise SettingError(f"scale {given!r} must rise, and stay within -{WIDEST}:{WIDEST}")
        return cls(low, high)

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def levels(self, count: int | None = None) -> list[float]:
        """Return `count` evenly spaced ratings from end to end; by default, whole or half stars.

        >>> Scale(0.5, 2).levels(), Scale(0, 100).levels(3)
        ([0.5, 1.0, 1.5, 2.0], [0.0, 50.0, 100.0])
        """
        span = self.high - self.low
        count = count or 1 + round(span * (2 if self.low % 1 or self.high % 1 else 1))
        if count < 2 or span / (count - 1) % 0.5:
            raise SettingError(
                f"the scale {self} cannot have {count} levels that are whole or half points apart"
            )
        return [self.low + span * level / (count - 1) for level in range(count)]

    def holds(self, rating: Any) -> Any:
        """Tell whether a number, or each number of an array, is on the scale."""
        if self.binary:
            return (rating == 0) | (rating == 1)
        return (rating >= self.low) & (rating <= self.high)

    def __str__(self) -> str:
        return "binary" if self.binary else f"{self.low:g}:{self.high:g}"


BINARY = Scale(0.0, 1.0, binary=True)
