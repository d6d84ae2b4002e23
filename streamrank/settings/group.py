"""How a setting is declared and checked."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, Self

from streamrank.errors import SettingError

Check = Callable[[str, Any], Any]
"""Takes a setting's name and what was given, and returns the value or raises SettingError."""


def either(*words: str, number: str = "", test: Callable[[float], bool] = math.isfinite) -> Check:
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


def between(low: float, high: float, *words: str) -> Check:
    return either(*words, number=f"from {low:g} to {high:g}", test=lambda x: low <= x <= high)


def whole(low: int, high: int) -> Check:
    check = either(
        number=f"a whole number from {low} to {high}",
        test=lambda number: low <= number <= high and number % 1 == 0,
    )
    return lambda name, given: int(check(name, given))


NUMBER = either(number="a number")


def switch(name: str, given: Any) -> bool:
    return either("true", "false")(name, given) == "true"  # type: ignore[no-any-return]


def text(name: str, given: Any) -> str:
    """Accept what a person may write without quotes, too. An error never repeats a secret."""
    if isinstance(given, bool) or not isinstance(given, str | int | float | date | os.PathLike):
        raise SettingError(f"{name} must be text, not a {type(given).__name__}")
    return str(given)


def texts(name: str, given: Any) -> tuple[str, ...]:
    several = isinstance(given, list | tuple)
    return tuple(text(name, each) for each in (given if several else [given]))


def setting(default: Any, metavar: str, summary: str, check: Check | None = None) -> Any:
    """Declare a field. The metavars FILE and DIR mark a path, and SECRET what is never shown."""
    check = check or (switch if default is False else texts if default == () else text)
    about = {"metavar": metavar, "help": summary, "check": check}
    return field(default=default, repr=metavar != "SECRET", metadata=about)


@dataclass(frozen=True)
class Group:
    """Settings that belong together. Each is checked when the group is made."""

    def __post_init__(self) -> None:
        for each in fields(self):
            if (given := getattr(self, each.name)) is not each.default:
                object.__setattr__(self, each.name, each.metadata["check"](each.name, given))

    @classmethod
    def picked(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of `values` that belong to this group."""
        return {each.name: values[each.name] for each in fields(cls) if each.name in values}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(**cls.picked(values))
