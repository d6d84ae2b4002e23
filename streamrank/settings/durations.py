"""Lengths of time, as people write them."""

import re
from datetime import timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from streamrank.errors import SettingError
from streamrank.settings.group import Check, text

CALENDAR = "day", "week", "month"

_SECONDS = {
    name: seconds
    for names, seconds in [
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86_400),
        ("w week weeks", 7 * 86_400),
        ("y year years", 365 * 86_400),
    ]
    for name in names.split()
}
_LONGEST = 30 * _SECONDS["y"] * 10**9


@lru_cache(256)
def nanoseconds(duration: str) -> int:
    """Return 0 for what is no duration. `3M` is none: it may mean minutes or months.

    >>> nanoseconds("1.5h") // 10**9, nanoseconds("2 Days") // 10**9, nanoseconds("7")
    (5400, 172800, 0)
    """
    parts = re.fullmatch(r"(\d{1,10}(?:\.\d{1,9})?) ?(?!M$)([a-zA-Z]+)", duration)
    return round(float(parts[1]) * 10**6) * _SECONDS.get(parts[2].lower(), 0) * 1000 if parts else 0


def duration(*words: str) -> Check:
    """Accept a length of time, or one of `words`, or `none`."""

    def check(name: str, given: Any) -> str | None:
        written = f"{given.total_seconds():f}s" if isinstance(given, timedelta) else str(given)
        if (word := written.strip().lower()) in (*words, "none"):
            return None if word == "none" else word
        if not 10**9 <= nanoseconds(written.strip()) <= _LONGEST:
            others = "".join(f", {word}" for word in words).replace(", ", "; or ", 1)
            raise SettingError(
                f"{name} must be from 1s to 30y, such as 90m, 12h, 7d or 2w{others}; not {given!r}"
            )
        return word

    return check


@lru_cache(1)
def _zones() -> dict[str, str]:
    return {key.lower(): key for key in available_timezones()}


def zone(name: str, given: Any) -> str:
    key = given.key if isinstance(given, ZoneInfo) else text(name, given).strip()
    known = key if key == "UTC" else _zones().get(key.lower())
    if known is None:
        raise SettingError(f"{name} must be a name such as Europe/Paris or UTC, not {given!r}")
    return known
