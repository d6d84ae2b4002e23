"""Make lists of events, and give them a network's faults. A seed always gives the same list."""

import os
import random
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

from streamrank.decode.encode import encoded
from streamrank.errors import SettingError
from streamrank.files.logs import Reading, read_events
from streamrank.scale import Scale
from streamrank.service.simulation import Town
from streamrank.settings import Fields
from streamrank.settings.group import between, whole
from streamrank.testing.script import CRASH, Marker, Moderation

_START_MS = 1_704_067_200_000  # The start of 2024.
_MEAN_GAP_MS = 60_000
_COUNT = whole(0, 10**9)


def simulated(events: int = 1000, seed: int = 1) -> list[dict[str, Any]]:
    """Return the café reviews of `streamrank simulate`, on the scale 1:5, with times.

    The times rise, about a minute apart, so every order of arrival gives the same board.
    """
    rng, time = random.Random(f"times {seed}"), _START_MS
    votes = list(islice(Town(seed).votes(), _COUNT("events", events)))
    for vote in votes:
        vote["time"] = time = time + 1 + int(rng.expovariate(1 / _MEAN_GAP_MS))
    return votes


def events_in(
    path: str | os.PathLike[str], scale: Any = None, skip_bad: bool = False, **fields: Any
) -> list[Any]:
    """Return a file's events as dicts with the plain field names, to build a script from."""
    reading = Reading(None if scale is None else Scale.parse(scale), skip_bad)
    log = read_events([os.fspath(path)], Fields(**fields), reading)
    entries = [msgspec.json.decode(value) for events in log for _, value in encoded(events)]
    return [each if each.get("op") in (None, "retract") else Moderation(each) for each in entries]


def duplicated(events: Iterable[Any], share: float = 0.1, seed: int = 1) -> list[Any]:
    """Deliver about this share of the events a second time, anywhere after the first."""
    rng, script = random.Random(f"duplicates {seed}"), _listed(events)
    chance = float(between(0, 1)("share", share))
    again = [
        (rng.uniform(at, len(script)), entry)
        for at, entry in enumerate(script)
        if not isinstance(entry, Marker) and rng.random() < chance
    ]
    return _by_place([*enumerate(script), *again])


def shuffled(events: Iterable[Any], within: int | None = None, seed: int = 1) -> list[Any]:
    """Reorder events. With `within`, none moves by more than so many places."""
    rng, script = random.Random(f"order {seed}"), _listed(events)
    if within is None:
        return rng.sample(script, len(script))
    reach = _COUNT("within", within) + 1
    return _by_place([(at + rng.random() * reach, entry) for at, entry in enumerate(script)])


def with_crashes(events: Iterable[Any], crashes: int = 3, seed: int = 1) -> list[Any]:
    """Put `CRASH` in so many places."""
    rng, script = random.Random(f"crashes {seed}"), _listed(events)
    marks = [(rng.uniform(0, len(script)), CRASH) for _ in range(_COUNT("crashes", crashes))]
    return _by_place([*enumerate(script), *marks])


def _listed(events: Iterable[Any]) -> list[Any]:
    if isinstance(events, str | os.PathLike):
        raise SettingError("this takes a list of events; events_in(path) makes one from a file")
    return list(events)


def _by_place(entries: list[tuple[float, Any]]) -> list[Any]:
    return [entry for _, entry in sorted(entries, key=lambda pair: pair[0])]
