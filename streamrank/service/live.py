"""Boards that follow a log: what an application holds, and what HTTP answers from."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from streamrank.errors import EventError, SettingError, StateError
from streamrank.leaderboard import Leaderboard
from streamrank.service.pipeline import Pipeline, Standing
from streamrank.service.posting import Posting
from streamrank.service.saver import Saver, Saving
from streamrank.settings.config import DEFAULT

READ_ONLY = "this board only reads from Kafka; to post events, give it a --write-topic"

_LONGEST_WAIT = 30


class Status(Standing):
    write_error: str | None
    checkpoint: Saving | None


class Receipt(NamedTuple):
    """What became of posted events. Those accepted are durable."""

    accepted: int
    ignored: int
    visible: bool | None = None
    """If the caller waited, whether the boards show them."""


class Live:
    """`boards` has each board by name, and `board` is the default one. They are read-only."""

    def __init__(
        self,
        boards: Mapping[str, Leaderboard],
        pipeline: Pipeline,
        posting: Posting | None = None,
        saver: Saver | None = None,
    ) -> None:
        self.boards, self.board = boards, boards[DEFAULT]
        self.pipeline, self.posting, self._saver = pipeline, posting, saver

    def status(self) -> Status:
        return {
            **self.pipeline.status(),
            "write_error": self.posting.error if self.posting else None,
            "checkpoint": self._saver.status() if self._saver else None,
        }

    async def post(
        self, events: Mapping[str, Any] | Iterable[Mapping[str, Any]] | bytes, wait: bool = True
    ) -> Receipt:
        """Append events to the log: one, several, or their JSON. If one is bad, none is written.

        With `wait`, also wait until the boards show them, for up to 30 seconds.
        """
        if self.posting is None:
            raise SettingError(READ_ONLY)
        if self.pipeline.stopped:
            raise StateError("this board has stopped following its log; nothing was written")
        accepted, ignored, offsets = await self.posting.post(_as_json(events))
        visible = await self.pipeline.shows(offsets, _LONGEST_WAIT) if wait else None
        return Receipt(accepted, ignored, visible)


def _as_json(events: Any) -> bytes:
    if isinstance(events, bytes):
        return events
    try:
        return msgspec.json.encode([events] if isinstance(events, Mapping) else list(events))
    except TypeError as error:
        raise EventError(f"the events cannot be written as JSON: {error}") from None
