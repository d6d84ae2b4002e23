"""Files as a stream of valid input: events, totals or a catalogue."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Generic, TypeVar

from streamrank.core.events import Catalogue, Events, Totals
from streamrank.decode.catalogue import joined, validate_catalogue
from streamrank.decode.columns import Faults
from streamrank.decode.mapping import Mapping
from streamrank.decode.names import Field, Names, catalogue_names, event_names, totals_names
from streamrank.decode.scales import SAMPLE, pick_scale
from streamrank.decode.totals import (
    WholeTable,
    check_shape,
    level_role,
    pick_totals_scale,
)
from streamrank.decode.validate import Found, validate
from streamrank.errors import EventError
from streamrank.scale import Scale
from streamrank.settings import CatalogueFields, Fields, TotalFields
from streamrank_consumers.batch import Batch
from streamrank_consumers.files import display_name, read_file

log = logging.getLogger("streamrank")

_Part = TypeVar("_Part")
_Mapped = tuple[Batch, Found, Mapping]


@dataclass(frozen=True)
class Reading:
    """How to go about reading files."""

    scale: Scale | None = None
    skip_bad: bool = False
    announce: Callable[[str], None] = log.info
    on_read: Callable[[int], None] = lambda total_bytes: None


class Stream(Generic[_Part]):
    """One pass over files, in order. With no scale given, opening reads ahead to pick one."""

    def __init__(
        self,
        paths: Sequence[str],
        names: Names,
        check: Callable[[Found, Scale], tuple[_Part, Faults, int]],
        pick: Callable[[Iterable[Found]], Scale],
        reading: Reading,
    ) -> None:
        self._check, self._reading = check, reading
        self._mapped = _read(paths, names, reading)
        self.scale = reading.scale or self._pick_scale(pick)

    def __iter__(self) -> Iterator[_Part]:
        return _checked(self._mapped, lambda found: self._check(found, self.scale), self._reading)

    def _pick_scale(self, pick: Callable[[Iterable[Found]], Scale]) -> Scale:
        ahead, rows = [], 0
        for batch, found, mapping in self._mapped:
            # Keep no raw records: there may be any number that --where leaves out.
            ahead.append((Batch([], batch.where), found, mapping))
            rows += len(found.rows) + len(found.rejects)
            if rows >= SAMPLE:
                break
        self._mapped = chain(ahead, self._mapped)
        scale = pick(found for _, found, _ in ahead)
        self._reading.announce(f"scale {scale}, judging by the file; --scale sets another")
        return scale


def read_events(paths: Sequence[str], fields: Fields, reading: Reading) -> Stream[Events]:
    return Stream(paths, event_names(fields), validate, pick_scale, reading)


def read_totals(
    paths: Sequence[str], totals: TotalFields, fields: Fields, reading: Reading
) -> Stream[Totals]:
    """Of `fields`, only the item, the category and `where` apply."""
    check_shape(totals.columns)
    numbers = {role: Field(role, name, required=True) for role, name in totals.columns.items()}
    if totals.levels:
        levels = enumerate(totals.levels.split(","))
        numbers = {level_role(at): Field("levels", name.strip(), (), True) for at, name in levels}
    names = totals_names(numbers, fields, "seed_item" if totals.seed else "item")
    return Stream(paths, names, WholeTable().validate, partial(pick_totals_scale, numbers), reading)


def read_catalogue(fields: CatalogueFields, reading: Reading) -> Catalogue:
    assert fields.catalogue
    mapped = _read([fields.catalogue], catalogue_names(fields), reading)
    parts = list(_checked(mapped, validate_catalogue, reading))
    try:
        if not any(map(len, parts)):
            raise EventError("the catalogue has no items")
        return joined(parts)
    except EventError as error:
        raise EventError(f"{fields.catalogue}: {error}") from None


def _read(paths: Sequence[str], names: Names, reading: Reading) -> Iterator[_Mapped]:
    total = 0
    for path in paths:
        mapping, before = Mapping(names, display_name(path), reading.announce), total
        for batch in read_file(path, names):
            total = before + batch.bytes_read
            reading.on_read(total)
            yield batch, mapping.apply(batch), mapping
        mapping.survey.confirm()


def _checked(
    mapped: Iterable[_Mapped], check: Callable[[Found], tuple[_Part, Faults, int]], reading: Reading
) -> Iterator[_Part]:
    """Yield what is valid. A bad record raises EventError, unless it is to be skipped."""
    skipped, ignored, first_bad = 0, 0, ""
    for batch, found, mapping in mapped:
        part, rejects, left_out = check(found)
        if rejects:
            first_bad = first_bad or f"{batch.where(min(rejects))}: {rejects[min(rejects)]}"
            if not reading.skip_bad:
                mapping.survey.confirm()  # A wrong field name would be the real cause.
                other = "another --scale, or " if "scale" in rejects[min(rejects)] else ""
                raise EventError(f"{first_bad}; pass {other}--skip-bad to leave such records out")
        skipped, ignored = skipped + len(rejects), ignored + left_out
        yield part
    if ignored:
        reading.announce(f"ignored {_records(ignored)} that did not match --where")
    if skipped:
        reading.announce(f"skipped {_records(skipped, 'bad ')}; the first was {first_bad}")


def _records(count: int, kind: str = "") -> str:
    return f"{count:,} {kind}record{'s' * (count != 1)}"
