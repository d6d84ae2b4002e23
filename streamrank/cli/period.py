"""Which time a board is about, for people to read."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from streamrank.cli.tables import printable


def period(document: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """Return a line about a page or an explanation, or none if its board is of all time.

    >>> period({"as_of": "2024-01-31T12:00:00Z"}, {"half_life": "30d", "time_zone": "Asia/Tokyo"})
    ['half-life 30d: as of 2024-01-31 21:00:00 Asia/Tokyo']
    """
    if "as_of" not in document:
        return []
    zone = ZoneInfo(settings.get("time_zone", "UTC"))

    def local(name: str) -> str:
        return f"{datetime.fromisoformat(document[name]).astimezone(zone):%Y-%m-%d %H:%M:%S}"

    names = (name for name in ("window", "half_life") if settings.get(name))
    rules = ", ".join(f"{name.replace('_', '-')} {settings[name]}" for name in names)
    start = f"{local('since')} to" if "since" in document else "as of"
    return [printable(f"{rules}: {start} {local('as_of')} {zone.key}")]
