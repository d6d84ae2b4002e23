"""A made-up stream of café reviews, for the demo."""

import asyncio
import random
from collections.abc import AsyncIterator
from itertools import accumulate, product

import msgspec

from streamrank_consumers.batch import Batch
from streamrank_consumers.position import Position

TOPIC = "demo"

_FIRST = "Amber Blue Copper Dusty Golden Hidden Little Misty Northern Quiet Rusty Velvet"
_SECOND = "Anchor Bean Cup Finch Garden Kettle Lantern Mill Oven Spoon"
_VOTES_A_BATCH = 30
_BATCHES_A_SECOND = 10


class Simulation:
    """A source of JSON votes on 1:5. Some cafés are far busier; some voters change their minds."""

    def __init__(self, seed: int = 1) -> None:
        self._random = rng = random.Random(seed)
        self._items = [" ".join(words) for words in product(_FIRST.split(), _SECOND.split())]
        rng.shuffle(self._items)
        self._quality = {item: rng.gauss(3.6, 0.5) for item in self._items}
        self._odds = list(accumulate(1 / rank**0.9 for rank in range(1, len(self._items) + 1)))

    async def batches(self) -> AsyncIterator[Batch]:
        while True:
            items = self._random.choices(self._items, cum_weights=self._odds, k=_VOTES_A_BATCH)
            messages = [msgspec.json.encode(self._event(item)) for item in items]
            yield Batch(messages, "simulated vote {}".format, topic=TOPIC)
            await asyncio.sleep(1 / _BATCHES_A_SECOND)

    def lag(self, position: Position) -> int:
        return 0

    def trouble(self) -> str | None:
        return None

    def _event(self, item: str) -> dict[str, object]:
        event: dict[str, object] = {"item": item, "user": self._random.randrange(5000)}
        if self._random.random() < 0.02:
            return event | {"op": "retract"}
        return event | {"rating": min(max(round(self._random.gauss(self._quality[item], 1)), 1), 5)}
