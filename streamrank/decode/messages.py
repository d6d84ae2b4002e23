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
from streamrank.decode.names import Names
from streamrank.decode.parsing import PARTS, UNREADABLE, dig, parse_each
from streamrank_consumers.batch import Lines, Messages, Table, messages_of

NO_VALUE = "the record has no value, and no key that names a vote"

_MOST_KEYS = 128
_UNFIT_KEY = re.compile(r'[\\"\x00-\x1f]')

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
        faults: Faults = {}
        if not isinstance(records, Lines) and None in records:
            faults = {row: NO_VALUE for row, each in enumerate(records) if each is None}
            records = [b"{}" if each is None else each for each in records]
        if table := self._bulk.parse(records):
            return table, faults
        messages = messages_of(records)
        if excessive := past_limits(messages):
            messages = [b"{}" if row in excessive else each for row, each in enumerate(messages)]
        parsed, errors = self._parse(messages)
        faults |= excessive | {row: _reason(error) for row, error in errors.items()}
        self._bulk.learn(messages, self._examples)

        names = list(self._keys)
        columns = {at: list(map(attrgetter(f"f{at}"), parsed)) for at in self._needed(names)}
        for path, place in self._nested:
            steps = path.split(".")[1:]
            columns[len(names)] = [dig(value, steps) for value in columns[place]]
            names.append(path)
        return Table(names, columns, len(parsed)), faults

    def _parse(self, messages: Messages) -> tuple[list[Any], dict[int, Exception]]:
        """Unless a new key turns up, only the messages that are refused are parsed twice."""
        strict = self._strict
        parsed, refused = parse_each(strict.decode, messages)
        doubtful = [messages[row] for row in refused]
        if doubtful:
            self._learn(doubtful)
        if self._strict is not strict:
            return parse_each(self._lenient.decode, messages, self._lenient.type())
        again, errors = parse_each(self._lenient.decode, doubtful, self._lenient.type())
        rows = list(refused)
        for row, each in zip(rows, again, strict=True):
            parsed[row] = each
        return parsed, {rows[at]: error for at, error in errors.items()}

    def _learn(self, refused: Messages) -> None:
        """Add the keys of the messages that the parser refuses."""
        if len(self._keys) >= _MOST_KEYS:  # Make room: most of these may never come again.
            self._keys = [self._keys[place] for place in self._needed(self._keys)][:_MOST_KEYS]
            self._examples = []
            self._build()
        met = set(self._keys)
        for message in refused:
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


def _keys_of(message: bytes | None) -> list[str]:
    try:
        return list(PARTS.decode(message or b""))
    except UNREADABLE:
        return []


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    if isinstance(error, UnicodeError):
        return "the record is not UTF-8 text"
    return f"not a valid JSON object ({error})"
