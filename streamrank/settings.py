"""Every setting of ranking and of field mapping, defined once.

A field here is a keyword of the library, a flag and a `STREAMRANK_*` variable of the same name.
This module imports nothing heavy, since `--help` is built from it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from streamrank.errors import SettingError


@dataclass(frozen=True)
class Values:
    """What a setting accepts: any of `words`, or a number that passes `test`."""

    words: tuple[str, ...] = ()
    number: str = ""
    test: Callable[[float], bool] = lambda _: True

    def check(self, name: str, given: Any) -> str | float:
        word = str(given).lower()
        if word in self.words:
            return word
        try:
            number = float(word)
        except ValueError:
            number = math.nan
        if self.number and math.isfinite(number) and self.test(number):
            return number
        expected = " or ".join(filter(None, (*self.words, self.number)))
        raise SettingError(f"{name} must be {expected}, not {given!r}")


def _setting(default: Any, metavar: str, text: str, values: Values | None = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text, "values": values})


@dataclass(frozen=True)
class Ranking:
    """How votes become scores."""

    method: str = _setting(
        "bayes", "bayes|mean|wilson", "How to score an item.", Values(("bayes", "mean", "wilson"))
    )
    min_votes: float = _setting(
        1,
        "N",
        "Leave items with fewer votes off the board.",
        Values(number="a whole number, 0 or more", test=lambda n: n >= 0 and n % 1 == 0),
    )
    positive_above: float | None = _setting(
        None,
        "R",
        "For wilson, a vote above R is positive.  [default: the middle of the scale]",
        Values(number="a number"),
    )
    confidence: float = _setting(
        0.95,
        "P",
        "For wilson, the two-sided confidence.",
        Values(number="a number between 0 and 1, such as 0.95", test=lambda p: 0 < p < 1),
    )
    prior_mean: str | float = _setting(
        "pooled",
        "pooled|NUMBER",
        "The rating that bayes pulls each item towards.",
        Values(("pooled",), "a number"),
    )
    prior_weight: str | float = _setting(
        "mean-count",
        "mean-count|NUMBER",
        "How many votes the prior is worth.",
        Values(("mean-count",), "a number from 0 to 1e12", lambda c: 0 <= c <= 1e12),
    )
    refresh: float = _setting(
        10,
        "SECONDS",
        "How often to re-sort the board under the current prior. No answer depends on it.",
        Values(number="a number above 0", test=lambda seconds: seconds > 0),
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            given = getattr(self, setting.name)
            if given is not setting.default:
                value = setting.metadata["values"].check(setting.name, given)
                object.__setattr__(self, setting.name, value)


@dataclass(frozen=True)
class Fields:
    """Where a record keeps each part of an event: a name, a dotted path or a column number."""

    item: str | None = _setting(None, "FIELD", "What is rated.")
    rating: str | None = _setting(None, "FIELD", "The rating.")
    user: str | None = _setting(None, "FIELD", "Who voted; `none` counts every event.")
    vote_id: str | None = _setting(None, "FIELD", "A vote's own id, to key votes by.")
    time: str | None = _setting(None, "FIELD", "When the vote was cast; `none` ignores it.")
    op: str | None = _setting(None, "FIELD", "The field that says vote or retract.")
    where: tuple[str, ...] = _setting((), "FIELD=VALUE", "Ignore other records. Repeatable.")
