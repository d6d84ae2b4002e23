"""JSON messages to columns. Each message is parsed on its own, so none can affect another.

The parser is built for the keys seen so far, and skips the values of those that are not needed.
It refuses a key that it does not know, which is how a field that appears late is noticed.
"""

import re
from decimal import Decimal
from operator import attrgetter
from typing import Any

import msgspec

from streamrank.decode.bulk import BulkParser
from streamrank.decode.columns import Faults
from streamrank.decode.limits import past_limits
from streamrank.decode.names import Names, plain
from streamrank_consumers.batch import Lines, Messages, Table

_MOST_KEYS = 128
_UNREADABLE = msgspec.MsgspecError, UnicodeError, RecursionError, TypeError, ArithmeticError
_UNFIT_KEY = re.compile(r'[\\"\x00-\x1f]')
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])

# Elsewhere a float is read as a Decimal, which keeps an id's digits but is slow.
_OTHERS = str | bool | list[Any] | dict[str, Any] | None
_NUMERIC_TYPES = {"rating": float | _OTHERS, "time": int | float | _OTHERS}


class JsonReader:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._keys: list[str] = []
        self._examples: list[bytes | None] = []  # The messages that brought those keys.
        self._bulk = BulkParser(names)
        self._build()

    def read(self, records: Messages | Lines) -> tuple[Table, Faults]:
        """Return the needed fields, and why any message failed."""
        if table := self._bulk.parse(records):
            return table, {}
        messages = records.text.split(b"\n")[:-1] if isinstance(records, Lines) else records
        faults = past_limits(messages)
        if faults:
            messages = [b"{}" if row in faults else each for row, each in enumerate(messages)]
        try:
            parsed = list(map(self._strict.decode, messages))  # type: ignore[arg-type]
        except _UNREADABLE:
            self._learn(messages)
            parsed = self._one_by_one(messages, faults)
        if isinstance(records, Lines):
            self._bulk.learn(messages, self._examples)

        names = list(self._keys)
        columns = {at: list(map(attrgetter(f"f{at}"), parsed)) for at in self._needed(names)}
        for path, place in self._nested:
            steps = path.split(".")[1:]
            columns[len(names)] = [dig(value, steps) for value in columns[place]]
            names.append(path)
        return Table(names, columns, len(parsed)), faults

    def _one_by_one(self, messages: Messages, faults: Faults) -> list[Any]:
        parsed, decode = [], self._lenient.decode
        for row, message in enumerate(messages):
            try:
                parsed.append(decode(message))  # type: ignore[arg-type]
            except _UNREADABLE as error:
                parsed.append(self._lenient.type())
                faults[row] = _reason(message, error)
        return parsed

    def _learn(self, messages: Messages) -> None:
        """Add the keys of the messages that the parser refuses."""
        if len(self._keys) >= _MOST_KEYS:  # Make room: most of these may never come again.
            self._keys = [self._keys[place] for place in self._needed(self._keys)][:_MOST_KEYS]
            self._examples = []
            self._build()
        met = set(self._keys)
        for message in messages:
            try:
                self._strict.decode(message)  # type: ignore[arg-type]
            except _UNREADABLE:
                if new := [key for key in _keys_of(message) if key not in met]:
                    met.update(new)
                    self._add(new, message)

    def _add(self, keys: list[str], message: bytes | None) -> None:
        keys = [key for key in keys if not _UNFIT_KEY.search(key)]
        if len(self._keys) + len(keys) > _MOST_KEYS:
            needed = [keys[place] for place in self._needed(keys)]
            keys = needed[: 2 * _MOST_KEYS - len(self._keys)]
        else:
            self._examples += [message] if keys else []
        if keys:
            self._keys += keys
            self._build()

    def _needed(self, keys: list[str]) -> list[int]:
        parents = [place for _, place in self._parents(keys)]
        return sorted({*self._names.places(keys, numbered=False), *parents})

    def _parents(self, keys: list[str]) -> list[tuple[str, int]]:
        """Pair each dotted path with the place of the key that it starts from."""
        dotted = self._names.nested
        starts = {path: self._names.named(path.split(".")[0], keys, False) for path in dotted}
        return [(path, place) for path in dotted for group in starts[path] for place in group]

    def _build(self) -> None:
        keys = self._keys
        self._nested = self._parents(keys)
        types: dict[int, Any] = dict.fromkeys(self._needed(keys), Any)
        types |= {at: _NUMERIC_TYPES[role] for at, role in self._names.numeric(keys).items()}
        fields = [(f"f{at}", types.get(at, msgspec.Raw), None) for at in range(len(keys))]
        rename = {f"f{at}": key for at, key in enumerate(keys)}
        self._strict, self._lenient = (
            msgspec.json.Decoder(
                msgspec.defstruct(
                    "Record", fields, rename=rename, gc=False, forbid_unknown_fields=strict
                ),
                float_hook=Decimal,
            )
            for strict in (True, False)
        )


def dig(value: Any, steps: list[str]) -> Any:
    """Follow a path into nested objects, and return None where it ends early."""
    for step in steps:
        if not isinstance(value, dict):
            return None
        if step not in value:
            step = next((key for key in value if plain(key) == plain(step)), step)
        value = value.get(step)
    return value


def id_in_key(key: bytes, path: str) -> Any:
    """Read an id from a record's key: plain text, a JSON string, or an object with the field."""
    if not key.startswith((b"{", b'"')):
        return key
    try:
        parsed = msgspec.json.decode(key)
    except _UNREADABLE:
        return key
    return dig(parsed, path.split(".")[-1:]) if isinstance(parsed, dict) else parsed


def _keys_of(message: bytes | None) -> list[str]:
    try:
        return list(_KEYS.decode(message or b""))
    except _UNREADABLE:
        return []


def _reason(message: bytes | None, error: Exception) -> str:
    if message is None:
        return "the record has no value"
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    if isinstance(error, UnicodeError):
        return "the record is not UTF-8 text"
    return f"not a valid JSON object ({error})"
