"""Take off Confluent's framing, so that what follows sees only JSON.

A frame is byte 0 and a schema's 4-byte id, or byte 1 and its 16-byte GUID. It comes before the
payload, or in a header. A message with no frame passes as it is.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from streamrank_consumers.batch import Batch, Headers, Messages, Table, messages_of
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.registry import Reader, Registry, UnknownSchemaError, refusing
from streamrank_consumers.source import Needs

_LENGTHS = {b"\0": 5, b"\1": 17}
_NO_ID = bytes(5)  # Ids start at 1. This is how a small Long begins.


class _Framed:
    """The keys or the values of a batch."""

    def __init__(self, messages: Messages, headers: Sequence[Headers] | None, header: str) -> None:
        self.frames = [_frame_of(message) if message else b"" for message in messages]
        self.payloads = [m and m[len(f) :] for m, f in zip(messages, self.frames, strict=True)]
        for row, each in enumerate(headers if headers and any(headers) else ()):
            if messages[row] is not None and (frame := _frame_of(dict(each).get(header) or b"")):
                self.frames[row], self.payloads[row] = frame, messages[row]


class _Split:
    def __init__(self, batch: Batch) -> None:
        assert not isinstance(batch.records, Table), "a topic holds messages"
        self.batch, self._messages = batch, messages_of(batch.records)

    @cached_property
    def values(self) -> _Framed:
        return _Framed(self._messages, self.batch.headers, "__value_schema_id")

    @cached_property
    def keys(self) -> _Framed:
        keys, tombstones = self.batch.keys, self.batch.tombstones
        if keys is None:
            keys = [tombstones.get(row) for row in range(self.batch.size)] if tombstones else []
        return _Framed(keys, self.batch.headers if keys else None, "__key_schema_id")


class Frames:
    """With no registry, every payload is taken to be JSON. The work is done off the event loop."""

    def __init__(self, connection: Connection, needs: Needs) -> None:
        self._needed = needs.framed
        self._registry = Registry(connection) if needs.framed and connection.registry else None
        self._readers: dict[bytes, Reader] = {b"": bytes}
        self._unknown: dict[bytes, Reader] = {}  # Kept for one batch: an id may come to exist.
        self._split: _Split | None = None

    async def look_up(self, batch: Batch) -> None:
        """Get the schemas that a batch names, or raise SourceError."""
        if self._needed and self._registry:
            await asyncio.to_thread(self._look_up, batch)

    async def opened(self, batch: Batch) -> Batch:
        return await asyncio.to_thread(self.open, batch) if self._needed and batch.size else batch

    def open(self, batch: Batch) -> Batch:
        split = self._look_up(batch)
        faults = dict(batch.faults)
        values = self._read(split.values, faults, "")
        keys = self._read(split.keys, faults, "its key: ")
        tombstones = {row: keys[row] for row in batch.tombstones}
        kept = None if batch.keys is None else keys
        return replace(batch, records=values, keys=kept, tombstones=tombstones, faults=faults)

    def _look_up(self, batch: Batch) -> _Split:
        if self._split is None or self._split.batch is not batch:
            self._split, self._unknown = _Split(batch), {}
        split = self._split
        if self._registry:
            frames = {*split.values.frames, *split.keys.frames}
            for frame in frames - self._readers.keys() - self._unknown.keys():
                try:
                    self._readers[frame] = self._registry.reader(frame)
                except UnknownSchemaError as error:
                    self._unknown[frame] = refusing(str(error))
        return split

    def _read(self, framed: _Framed, faults: dict[int, str], whose: str) -> Messages:
        if not self._registry:
            return framed.payloads
        readers, texts = self._readers | self._unknown, list(framed.payloads)
        for row, (frame, payload) in enumerate(zip(framed.frames, texts, strict=True)):
            if payload is not None:
                try:
                    texts[row] = readers[frame](payload)
                except ValueError as error:
                    faults.setdefault(row, f"{whose}{error}")
        return texts


def _frame_of(data: bytes) -> bytes:
    frame = data[: (length := _LENGTHS.get(data[:1], 0))]
    return frame if len(frame) == length and frame != _NO_ID else b""
