"""A made-up stream of café reviews on the scale 1:5. `Town` makes it, and reads no clock."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Iterator
from itertools import accumulate, count, islice, product
from typing import Any, NamedTuple

import msgspec

from streamrank_consumers.batch import Batch
from streamrank_consumers.position import Position

TOPIC = "demo"

_FIRST = "Amber Blue Copper Dusty Golden Hidden Little Misty Northern Quiet Rusty Velvet"
_SECOND = "Anchor Bean Cup Finch Garden Kettle Lantern Mill Oven Spoon"
_CATEGORIES = "bakery", "brunch", "espresso", "tea", "vegan"
_VOTERS = 5000
_SWING_STARS = 0.4
_SWING_VOTES = 40_000, 120_000  # The range of a café's period.

_OPENING_VOTES = 4000
_DEMO_RATE = 300
_BATCH_SECONDS = 0.1
_LARGEST_BATCH = 10_000

Vote = dict[str, Any]


class _Cafe(NamedTuple):
    item: str
    name: str
    categories: list[str]
    regulars: list[int]
    usual: float
    period: float
    phase: float

    def quality(self, votes_so_far: int) -> float:
        turns = self.phase + votes_so_far / self.period
        return self.usual + _SWING_STARS * math.sin(math.tau * turns)


class Town:
    """Cafés, some far busier than others, whose quality drifts.

    Only a café's regulars rate it. So new votes replace old ones, and the board never settles.

    >>> next(Town(seed=7).votes()) == next(Town(seed=7).votes())
    True
    """

    def __init__(self, seed: int = 1) -> None:
        self._seed, rng = seed, random.Random(f"cafés {seed}")
        names = list(product(_FIRST.split(), _SECOND.split()))
        rng.shuffle(names)
        self._cafes = [
            _Cafe(
                item="-".join(words).lower(),
                name=" ".join(words),
                categories=sorted(rng.sample(_CATEGORIES, rng.randint(1, 2))),
                regulars=rng.sample(range(_VOTERS), round(_VOTERS / (rank + 1) ** 1.3)),
                usual=rng.gauss(3.6, 0.4),
                period=rng.uniform(*_SWING_VOTES),
                phase=rng.random(),
            )
            for rank, words in enumerate(names, 1)
        ]

    def catalogue(self) -> dict[str, Any]:
        """Return the keywords of `Ranker.set_catalogue`."""
        return {
            "items": [cafe.item for cafe in self._cafes],
            "names": [cafe.name for cafe in self._cafes],
            "categories": [cafe.categories for cafe in self._cafes],
        }

    def votes(self) -> Iterator[Vote]:
        """Yield events without end, the same ones at each call. One in 50 is a retraction."""
        rng = random.Random(f"votes {self._seed}")
        odds = list(accumulate(len(cafe.regulars) for cafe in self._cafes))
        for number in count():
            [cafe] = rng.choices(self._cafes, cum_weights=odds)
            key = {"item": cafe.item, "user": f"u{rng.choice(cafe.regulars)}"}
            if rng.random() < 0.02:
                yield key | {"op": "retract"}
            else:
                stars = min(max(round(rng.gauss(cafe.quality(number), 1)), 1), 5)
                yield key | {"rating": stars, "category": list(cafe.categories)}


async def paced(votes: Iterator[Vote], rate: float) -> AsyncIterator[list[Vote]]:
    """Yield batches at `rate` votes a second, which may be infinite."""
    size, due = math.ceil(min(rate * _BATCH_SECONDS, _LARGEST_BATCH)), time.monotonic()
    while batch := list(islice(votes, size)):
        await asyncio.sleep(due - time.monotonic())
        due = max(due, time.monotonic() - _BATCH_SECONDS) + size / rate  # No flood after a stall.
        yield batch


class Simulation(Town):
    """A town as the demo's source of events."""

    def __init__(self) -> None:
        super().__init__()
        self._votes = self.votes()

    def history(self) -> Batch:
        """Return enough votes to fill the board."""
        return _batch(list(islice(self._votes, _OPENING_VOTES)))

    async def batches(self) -> AsyncIterator[Batch]:
        async for some in paced(self._votes, _DEMO_RATE):
            yield _batch(some)

    def lag(self, position: Position) -> int:
        return 0

    def trouble(self) -> str | None:
        return None


def _batch(votes: list[Vote]) -> Batch:
    now = {"time": time.time_ns()}
    messages = [msgspec.json.encode(vote | now) for vote in votes]
    return Batch(messages, "simulated vote {}".format, topic=TOPIC)
