"""Take messages out of their envelopes, one layer at a time, and note what those say."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec

from streamrank.decode.columns import Faults
from streamrank.decode.connect import spelt_out
from streamrank.decode.limits import past_limits
from streamrank.decode.parsing import PARTS, UNREADABLE, WHOLE, parse_each
from streamrank.decode.presets import ENVELOPE, PRESETS, Envelope, Preset
from streamrank.errors import EventError
from streamrank_consumers.batch import Messages

_Parts = Mapping[str, msgspec.Raw]
_NULL = msgspec.Raw(b"null")


class Opened:
    """The rows of some messages. A message that wraps null has none, like a tombstone."""

    def __init__(
        self, messages: Messages, envelopes: Sequence[Envelope], paths: Sequence[str] = ()
    ) -> None:
        """`paths` are the parts of envelopes that the user asks for."""
        self.faults: Faults = past_limits(messages)
        self.rows = [None if message == b"null" else message for message in messages]
        for row in self.faults:
            self.rows[row] = b"{}"
        self.said: dict[str, list[Any]] = defaultdict(lambda: [None] * len(self.rows))
        """Columns: `op`, `time`, and each of `paths`. The outermost layer's word stands."""
        self.old_rows: dict[int, bytes] = {}
        self.layers: list[Envelope] = []
        """Those that some message was in."""
        for envelope in envelopes:
            self._open(envelope, paths)

    def _open(self, envelope: Envelope, paths: Sequence[str]) -> None:
        mark, beside, sign = envelope.mark, envelope.beside, envelope.mark.encode()
        rows = [row for row, text in enumerate(self.rows) if text and text.find(sign) >= 0]
        parsed, _ = parse_each(PARTS.decode, map(self.rows.__getitem__, rows), {})
        inside = {
            row: parts
            for row, parts in zip(rows, parsed, strict=True)
            if mark in parts and not (beside and parts.keys().isdisjoint(beside))
        }
        if not inside:
            return
        self.layers.append(envelope)
        wanted = {path: path.removeprefix(f"{ENVELOPE}.") for path in paths}
        for name, path in (wanted | {"op": envelope.op, "time": envelope.time}).items():
            if path:
                self._note(self.said[name], inside, path)
        if envelope.row:
            for row, parts in inside.items():
                try:
                    self.rows[row] = self._row(envelope, row, parts)
                except EventError as error:
                    self.rows[row], self.faults[row] = b"{}", str(error)

    def _note(self, column: list[Any], inside: Mapping[int, _Parts], path: str) -> None:
        first, *steps = path.split(".")
        values = [parts.get(first, _NULL) for parts in inside.values()]
        for step in steps:
            values = [part.value for part in parse_each(_picker(step), values, _Nothing)[0]]
        for row, value in zip(inside, parse_each(WHOLE.decode, values)[0], strict=True):
            if column[row] is None:
                column[row] = value

    def _row(self, envelope: Envelope, row: int, parts: _Parts) -> bytes | None:
        if envelope.old_row and (old := parts.get(envelope.old_row, _NULL)) != _NULL:
            self.old_rows[row] = bytes(old)
        if (inner := parts.get(envelope.row, _NULL)) != _NULL:
            if envelope.schema:
                return spelt_out(bytes(inner), bytes(parts[envelope.schema]))
            return bytes(inner)
        if envelope.base64_row and (coded := parts.get(envelope.base64_row, _NULL)) != _NULL:
            try:
                return b64decode(WHOLE.decode(coded), validate=True)
            except (*UNREADABLE, ValueError):
                raise EventError(f"{envelope.base64_row} is not base64") from None
        return None if envelope.schema else b"{}"


class _Nothing:
    value = _NULL


@cache
def _picker(key: str) -> Callable[[Any], Any]:
    """Return a parser that skips all of an object but one key."""
    fields = [("value", msgspec.Raw, _NULL)]
    try:
        kind = msgspec.defstruct("Part", fields, rename={"value": key}, gc=False)
    except ValueError:  # No such key is ever matched.
        return lambda text: _Nothing
    return msgspec.json.Decoder(kind).decode


def advice(message: bytes, given: Preset) -> str | None:
    """Say which preset a message seems to need, if the given one does not open it."""
    if not message.lstrip().startswith(b"{") and min(message, default=9) < 9:
        if not given.framed and b'{"' in (message[5:7], message[17:19]):
            return "this looks like Confluent's framed JSON; pass --preset confluent"
        return "this may be Avro; pass --preset avro and --registry URL"
    known = dict.fromkeys(each for preset in PRESETS.values() for each in preset.envelopes)
    missed = set(Opened([message], list(known)).layers) - set(given.envelopes)
    fitting = (name for name, preset in PRESETS.items() if missed <= set(preset.envelopes))
    name = next(fitting, None) if missed else None
    return name and f"this looks like the {name} format; pass --preset {name}"
