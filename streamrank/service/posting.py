"""Posted events: checked as a whole, and then written to the log in our own format."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np

from streamrank.decode.encode import encoded
from streamrank.decode.limits import DEEPEST, TOO_DEEP, too_deep
from streamrank.decode.mapping import Mapping
from streamrank.decode.names import event_names, own_names
from streamrank.decode.times import DAY
from streamrank.decode.validate import validate
from streamrank.errors import EventError
from streamrank.service.folding import Folder
from streamrank_consumers.batch import Batch
from streamrank_consumers.errors import SourceError
from streamrank_consumers.source import Sink

LARGEST_BODY = 16 << 20
MOST_EVENTS = 100_000

_MOST_IN_FLIGHT = 16 * LARGEST_BODY
_CLOCK_SLACK = 60 * 10**9  # What is accepted here must not be rejected by the log's clock.
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_ANY = msgspec.json.Decoder(msgspec.Raw)

log = logging.getLogger("streamrank")

_Records = list[tuple[bytes, bytes]]


class Posting:
    def __init__(self, sink: Sink, folder: Folder) -> None:
        origin = folder.origin
        self._names = (own_names if origin.kafka else event_names)(origin.mapping)
        self._sink, self._scale = sink, folder.ranker.scale
        self._mapping: Mapping | None = None  # Kept once a request has shown the names to be right.
        if folder.progress.trusted:
            self._mapping = self._new_mapping()
            self._mapping.survey.trust()
        self._in_flight = 0
        self._checker = ThreadPoolExecutor(1)
        self.error: str | None = None
        """Why the last write failed, if it did."""

    async def post(self, body: bytes) -> tuple[int, int, dict[tuple[str, int], int]]:
        """Return how many events are now durable, how many were ignored, and their end offsets."""
        if self._in_flight + len(body) > _MOST_IN_FLIGHT:
            raise SourceError("too many posts are waiting; nothing was written, so try again")
        self._in_flight += len(body)
        try:
            return await self._post(body)
        finally:
            self._in_flight -= len(body)

    async def _post(self, body: bytes) -> tuple[int, int, dict[tuple[str, int], int]]:
        loop = asyncio.get_running_loop()
        records, ignored = await loop.run_in_executor(self._checker, self._checked, body)
        if not records:
            return 0, ignored, {}
        try:
            offsets = await self._sink.append(records)
        except SourceError as error:
            if not self.error:
                log.warning(
                    "%s; posts are refused meanwhile", error, extra={"event": "post failed"}
                )
            self.error = str(error)
            raise
        self.error = None
        return len(records), ignored, dict(offsets)

    def _checked(self, body: bytes) -> tuple[_Records, int]:
        mapping = self._mapping or self._new_mapping()
        found = mapping.apply(Batch(_messages(body), str))
        mapping.survey.confirm()
        events, rejects, ignored = validate(found, self._scale)
        if not rejects:
            early = np.flatnonzero(events.time > time.time_ns() + DAY - _CLOCK_SLACK)
            rejects = {int(found.rows[at]): "the time is over a day from now" for at in early[:1]}
        if rejects:
            first = min(rejects)
            raise EventError(f"event {first + 1}: {rejects[first]}; nothing was written")
        if events.size and not mapping.survey.lacking:
            self._mapping = mapping
        return list(encoded(events)), ignored

    def _new_mapping(self) -> Mapping:
        return Mapping(self._names, "posted events", log.info)


def _messages(body: bytes) -> list[bytes]:
    """Split one JSON object, an array of them, or JSON Lines."""
    body = body.removeprefix(b"\xef\xbb\xbf").strip()
    if not body:
        raise EventError("the body is empty; send a JSON event, an array of them, or JSON Lines")
    if too_deep(body, DEEPEST + body.startswith(b"[")):
        raise EventError(TOO_DEEP)
    parts: list[bytes] | list[msgspec.Raw]
    try:
        parts = _ARRAY.decode(body) if body.startswith(b"[") else [_ANY.decode(body)]
    except msgspec.DecodeError as error:
        if body.startswith(b"["):
            raise EventError(f"the array is not valid JSON ({error})") from None
        parts = [line for line in body.split(b"\n") if line.strip()]
    if len(parts) > MOST_EVENTS:
        raise EventError(f"a request holds at most {MOST_EVENTS:,} events, not {len(parts):,}")
    return list(map(bytes, parts))
