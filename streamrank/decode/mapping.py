"""Find the fields of an event in each record of a log, and stop a run whose names are wrong."""

from collections.abc import Callable, Iterable

import numpy as np

from streamrank.core.arrays import Bools
from streamrank.decode import columns
from streamrank.decode.columns import Faults
from streamrank.decode.messages import JsonReader, id_in_key
from streamrank.decode.names import REQUIRED, Names
from streamrank.decode.validate import Found
from streamrank.decode.values import shown
from streamrank.errors import SettingError
from streamrank.settings import Fields
from streamrank_consumers.batch import Batch, Column, Table

FIRST_RECORDS = 1000
"""A needed field must appear within this many messages."""


class Mapping:
    """Maps the records of one file or topic, and tells `announce` which names it uses.

    A table's header decides for all its rows. A message is mapped by its own keys alone.
    """

    def __init__(self, fields: Fields, source: str, announce: Callable[[str], None]) -> None:
        self.names = Names(fields)
        self._source, self._announce = source, announce
        self._json = JsonReader(self.names)
        self._used: dict[str, list[str]] = {}
        self._announced = ""
        self._seen: list[str] = []
        self._clashes: dict[str, str] = {}
        # For each needed field that has not appeared yet, how many records have lacked it.
        self._lacking = dict.fromkeys([*REQUIRED, *self.names.chosen], 0)
        self._lacking |= {f"where {path}": 0 for path in self.names.conditions}

    def apply(self, batch: Batch) -> Found:
        header = isinstance(batch.records, Table)
        if isinstance(batch.records, Table):
            table, faults = batch.records, dict(batch.faults)
        else:
            table, faults = self._json.read(batch.records)
        self._seen = list(table.names)
        keep = np.ones(table.size, np.bool_)
        keep[list(faults)] = False

        for path, wanted in self.names.conditions.items():
            groups = self.names.named(path, table.names, header)
            column = self._column(f"where {path}", groups, table, header, keep, faults)
            keep &= column is not None and columns.equal_to_any(column, wanted)
        fields: dict[str, Column] = {}
        for role in reversed(self.names.roles):  # `op` first: a retraction may lack the rest.
            groups = self.names.candidates(role, table.names, header)
            votes = keep
            if "op" in fields and role in self._lacking:
                votes = keep & ~columns.retractions(fields["op"], {})
            if (column := self._column(role, groups, table, header, votes, faults)) is not None:
                fields[role] = column
        keep[list(faults)] = False
        if "vote_id" in self.names.chosen and isinstance(batch.records, list):
            self._read_tombstones(batch, fields, keep, faults)

        self.confirm(at_least=0 if header else FIRST_RECORDS)
        self._tell()
        rows = np.flatnonzero(keep)
        ignored = table.size - len(rows) - len(faults)
        if len(rows) == table.size:
            return Found(fields, rows, faults, ignored, batch.times, batch.partitions)
        times = None if batch.times is None else batch.times[rows]
        partitions = None if batch.partitions is None else batch.partitions[rows]
        fields = {role: columns.kept(column, keep) for role, column in fields.items()}
        return Found(fields, rows, faults, ignored, times, partitions)

    def confirm(self, at_least: int = 1) -> None:
        """Raise SettingError if so many records have been read, and all lack a needed field."""
        for role in [role for role, count in self._lacking.items() if count >= at_least]:
            if role in self._clashes:
                raise SettingError(f"{self._source}: {self._clashes[role]}")
            flag, _, path = role.partition(" ")
            path = path or self.names.chosen.get(role, "")
            problem = f"no field {path!r} (from {_flag(flag)})" if path else f"no {role} field"
            seen = _listed(
                name for name in self._seen if name and not (path == name and "." in name)
            )
            raise SettingError(
                f"{self._source}: {problem}. Fields seen: {seen}. Name one with {_flag(flag)}"
            )

    def _column(
        self,
        role: str,
        groups: list[list[int]],
        table: Table,
        header: bool,
        rows: Bools,
        faults: Faults,
    ) -> Column | None:
        """Return the column of a field, or None. `rows` are the records that ought to have it."""
        if not groups:
            column = None
        elif header and len(groups[0]) > 1:
            raise SettingError(f"{self._source}: {_clash(role, table, groups[0])}")
        elif header or (
            len(groups[0]) == 1
            and (len(groups) == 1 or not columns.gaps(table.columns[groups[0][0]]))
        ):
            column, groups = table.columns[groups[0][0]], groups[:1]
        else:
            column = self._merged(role, groups, table, rows, faults)

        if column is not None:
            self._used[role] = [table.names[place] for group in groups for place in group]
        if role in self._lacking:
            if column is not None and (
                header or columns.gaps(columns.kept(column, rows)) < rows.sum()
            ):
                del self._lacking[role]
            else:
                self._lacking[role] += int(rows.sum())
        return column

    def _merged(
        self, role: str, groups: list[list[int]], table: Table, rows: Bools, faults: Faults
    ) -> Column:
        """Take a field from whichever name each message uses. Two equally good is a fault."""
        merged = [None] * table.size
        for group in groups:
            origin: dict[int, int] = {}
            for place in group:
                for row, value in enumerate(columns.as_list(table.columns[place])):
                    if value is None:
                        continue
                    if row in origin and rows[row]:
                        faults[row] = self._clashes[role] = _clash(
                            role, table, [origin[row], place]
                        )
                        merged[row] = None
                    elif merged[row] is None and row not in faults:
                        merged[row], origin[row] = value, place
        return merged

    def _read_tombstones(
        self, batch: Batch, fields: dict[str, Column], keep: Bools, faults: Faults
    ) -> None:
        """Make each record with a key and no value a retraction of the vote with that id."""
        for row in [row for row in faults if batch.records[row] is None]:
            if key := batch.key(row):
                for role, value in (
                    ("vote_id", id_in_key(key, self.names.chosen["vote_id"])),
                    ("op", "retract"),
                ):
                    if role not in fields:
                        fields[role] = [None] * len(keep)
                    fields[role][row] = value
                keep[row] = True
                del faults[row]

    def _tell(self) -> None:
        if any(role in self._lacking for role in REQUIRED):
            return
        used = [role for role in self.names.roles if role in self._used]
        text = ", ".join(f"{role} = {_listed(self._used[role], ' or ')}" for role in used)
        if not {"user", "vote_id"} & self._used.keys():
            text += "; no user, so every event counts"
        if text != self._announced:
            self._announced = text
            self._announce(f"{self._source}: {text}")


def _flag(role: str) -> str:
    return "--" + role.split()[0].replace("_", "-")


def _clash(role: str, table: Table, places: list[int]) -> str:
    names = _listed((table.names[place] for place in places), " or ")
    return f"is the {role} in {names}? Choose with {_flag(role)}"


def _listed(names: Iterable[str], between: str = ", ") -> str:
    quoted = (name if name.isprintable() and len(name) < 60 else shown(name) for name in names)
    return between.join(quoted) or "none"
