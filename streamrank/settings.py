"""Every setting of ranking and of field mapping, defined once.

A field here is a keyword of the library, a flag and a `STREAMRANK_*` variable of the same name.
This module imports nothing heavy, since `--help` is built from it.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from streamrank.errors import SettingError

METHODS = "bayes", "mean", "wilson", "quantile", "dirichlet", "steamdb", "curve"

_Check = Callable[[str, Any], Any]
"""Takes a setting's name and what was given, and returns the value or raises SettingError."""


def _either(*words: str, number: str = "", test: Callable[[float], bool] = math.isfinite) -> _Check:
    """Accept any of `words`, or if `number` describes one, a number that passes `test`."""

    def check(name: str, given: Any) -> str | float:
        word = str(given).lower()
        if word in words:
            return word
        with suppress(ValueError):
            if number and math.isfinite(float(word)) and test(float(word)):
                return float(word)
        expected = " or ".join(filter(None, (*words, number)))
        raise SettingError(f"{name} must be {expected}, not {given!r}")

    return check


def _between(low: float, high: float, *words: str) -> _Check:
    return _either(*words, number=f"from {low:g} to {high:g}", test=lambda x: low <= x <= high)


_NUMBER = _either(number="a number")
_CHANCE = _either(
    number="a number between 0 and 1, such as 0.95", test=lambda p: 1e-9 < p < 1 - 1e-9
)


def _switch(name: str, given: Any) -> bool:
    return _either("true", "false")(name, given) == "true"  # type: ignore[no-any-return]


def _level_values(name: str, given: Any) -> tuple[float, ...]:
    parts = given.split(",") if isinstance(given, str) else given
    values = tuple(_between(-1e4, 1e4)(name, part) for part in parts)
    if not 2 <= len(values) <= 101 or list(values) != sorted(values) or values[0] == values[-1]:
        raise SettingError(f"{name} must be 2 to 101 rising numbers, the worst level's first")
    return values


def _setting(default: Any, metavar: str, text: str, check: _Check | None = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text, "check": check})


@dataclass(frozen=True)
class Ranking:
    """How votes become scores."""

    method: str = _setting(
        None,
        "NAME",
        f"How to score: {', '.join(METHODS)}.  [default: bayes, or the one whose setting is given]",
        _either(*METHODS),
    )
    min_votes: float = _setting(
        1,
        "N",
        "Leave items with fewer votes off the board.",
        _either(number="a whole number, 0 or more", test=lambda n: n >= 0 and n % 1 == 0),
    )
    interval: float | None = _setting(
        None, "P", "Give each row an interval of this probability, such as 0.95.", _CHANCE
    )
    positive_above: float | None = _setting(
        None,
        "R",
        "For wilson and steamdb, a vote above R is positive.  [default: the middle of the scale]",
        _NUMBER,
    )
    confidence: float | None = _setting(
        None, "P", "Two-sided.  [default: 0.95 for wilson, 0.9 for dirichlet]", _CHANCE
    )
    quantile: float | None = _setting(
        None, "Q", "For quantile, which one of the posterior.  [default: 0.05]", _CHANCE
    )
    loss_ratio: float | None = _setting(
        None,
        "L",
        "For quantile, how many times worse it is to rate too high than too low.",
        _between(1e-6, 1e6),
    )
    level_prior: str | float | None = _setting(
        None,
        "running|NUMBER",
        "For dirichlet, the imaginary votes at each level.  [default: 1; running if C is set]",
        _between(0, 1e9, "running"),
    )
    level_values: tuple[float, ...] | None = _setting(
        None, "A,B,...", "For dirichlet, what each level is worth, worst first.", _level_values
    )
    curve: str | Callable[[float], float] | None = _setting(
        None, "FORMULA", "For curve, the weight of an item's own mean, such as 'n / (n + 10)'."
    )
    target: float | None = _setting(
        None, "R", "For curve, the rating with the rest of the weight.  [default: μ]", _NUMBER
    )
    prior_mean: str | float = _setting(
        "pooled",
        "pooled|items|NUMBER",
        "μ, the rating that each item is pulled towards.",
        _either("pooled", "items", number="a number"),
    )
    prior_weight: str | float = _setting(
        "mean-count",
        "mean-count|fitted|NUMBER",
        "C, how many votes the prior is worth.",
        _between(0, 1e12, "mean-count", "fitted"),
    )
    damping: float = _setting(1, "F", "What mean-count is multiplied by.", _between(0, 1000))
    category_prior: str = _setting(
        "overall", "overall|own", "The μ of a category's board.", _either("overall", "own")
    )
    hold_prior: bool = _setting(False, "", "Move the prior only at each refresh.", _switch)
    refresh: float = _setting(
        10,
        "SECONDS",
        "How often to re-sort under the current prior. Only --hold-prior makes it show.",
        _either(number="a number above 0", test=lambda seconds: seconds > 0),
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            given, check = getattr(self, setting.name), setting.metadata["check"]
            if check and given is not setting.default:
                object.__setattr__(self, setting.name, check(setting.name, given))
        object.__setattr__(self, "method", self.method or self._implied_method())
        if self.quantile and self.loss_ratio:
            raise SettingError("quantile and loss_ratio set the same thing; give one")
        if self.method == "curve" and self.curve is None:
            raise SettingError("the method curve needs a curve, such as 'n / (n + 10)'")
        if self.damping != 1 and self.prior_weight != "mean-count":
            raise SettingError("damping applies only when prior_weight is mean-count")

    def as_given(self) -> dict[str, Any]:
        """Return, as plain values, the fewest keywords that say this. A function is left out."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        defaults = {each.name: each.default for each in fields(self)}
        if callable(self.curve):
            del given["curve"]
        else:
            defaults["method"] = self._implied_method()
        return {name: value for name, value in given.items() if value != defaults[name]}

    def _implied_method(self) -> str:
        own = {
            "quantile": (self.quantile, self.loss_ratio),
            "dirichlet": (self.level_prior, self.level_values),
            "curve": (self.curve, self.target),
        }
        return next((name for name in own if own[name] != (None, None)), "bayes")


@dataclass(frozen=True)
class Fields:
    """Where a record keeps each part of an event: a name, a dotted path or a column number."""

    item: str | None = _setting(None, "FIELD", "What is rated.")
    rating: str | None = _setting(None, "FIELD", "The rating.")
    user: str | None = _setting(None, "FIELD", "Who voted; `none` counts every event.")
    vote_id: str | None = _setting(None, "FIELD", "A vote's own id, to key votes by.")
    time: str | None = _setting(None, "FIELD", "When the vote was cast; `none` ignores it.")
    category: str | None = _setting(None, "FIELD", "The item's categories; `none` ignores them.")
    op: str | None = _setting(None, "FIELD", "The field that says vote or retract.")
    where: tuple[str, ...] = _setting((), "FIELD=VALUE", "Ignore other records. Repeatable.")


@dataclass(frozen=True)
class TotalFields:
    """The columns of a table of totals, and how such a table seeds a log."""

    count: str | None = _setting(None, "FIELD", "Totals: the number of votes.")
    positive: str | None = _setting(None, "FIELD", "Totals: upvotes; with --count or --negative.")
    negative: str | None = _setting(None, "FIELD", "Totals: downvotes.")
    sum: str | None = _setting(None, "FIELD", "Totals: the sum of the ratings; with --count.")
    mean: str | None = _setting(None, "FIELD", "Totals: the mean rating; with --count.")
    levels: str | None = _setting(None, "A,B,...", "Totals: the votes per level, worst first.")
    seed: str | None = _setting(None, "FILE", "Start from these totals, and add the log's votes.")
    seed_item: str | None = _setting(None, "FIELD", "The seed's column of items.")
    cut_off: str | None = _setting(
        None,
        "TIME|none",
        "The seed or backfill holds the votes up to this time; `none` if it has none of the log's.",
    )

    def __post_init__(self) -> None:
        if self.seed and not self.cut_off:
            raise SettingError(
                "--seed needs --cut-off: the time of the last vote that it holds, or none if it "
                "holds no vote of the log"
            )
        if self.seed_item and not self.seed:
            raise SettingError("--seed-item needs --seed")

    @property
    def columns(self) -> dict[str, str]:
        """The columns that are named, by setting."""
        kinds = "count", "positive", "negative", "sum", "mean", "levels"
        return {kind: name for kind in kinds if (name := getattr(self, kind))}


@dataclass(frozen=True)
class CatalogueFields:
    """A file that describes items, and its columns."""

    catalogue: str | None = _setting(None, "FILE", "Items' names, categories and availability.")
    catalogue_item: str | None = _setting(None, "FIELD", "Its column of items.")
    catalogue_name: str | None = _setting(None, "FIELD", "Its column of names, or `none`.")
    catalogue_category: str | None = _setting(None, "FIELD", "Its categories, or `none`.")
    catalogue_available: str | None = _setting(None, "FIELD", "Its availability, or `none`.")


@dataclass(frozen=True)
class Inputs:
    """The columns of each kind of input."""

    fields: Fields
    totals: TotalFields
    catalogue: CatalogueFields
