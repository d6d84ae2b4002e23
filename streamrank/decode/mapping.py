"""Find the wanted fields in each record of a log or a table.

A table's header decides for all its rows. A message is mapped by its own keys alone.
"""

from collections.abc import Callable

import numpy as np

from streamrank.core.arrays import Bools
from streamrank.decode import columns
from streamrank.decode.columns import Faults
from streamrank.decode.messages import JsonReader, id_in_key
from streamrank.decode.names import Names
from streamrank.decode.survey import Survey
from streamrank.decode.validate import Found
from streamrank_consumers.batch import Batch, Column, Table


class Mapping:
    """Maps the batches of one file or topic, and tells `announce` which names it uses."""

    def __init__(self, names: Names, source: str, announce: Callable[[str], None]) -> None:
        self.names = names
        self.survey = Survey(self.names, source, announce)
        self._json = JsonReader(self.names)

    def apply(self, batch: Batch) -> Found:
        if isinstance(batch.records, Table):
            table, faults, header = batch.records, dict(batch.faults), True
        else:
            (table, faults), header = self._json.read(batch.records), False
        records = _Records(table, header, faults, self.survey)

        for path, wanted in self.names.conditions.items():
            column = records.field(f"where {path}", self.names.named(path, table.names, header))
            records.keep &= column is not None and columns.equal_to_any(column, wanted)
        for role in reversed(self.names.roles):  # `op` first: a retraction may lack the rest.
            column = records.field(role, self.names.candidates(role, table.names, header))
            if column is not None:
                records.fields[role] = column
        records.keep[list(faults)] = False
        if path := self.names.chosen.get("vote_id", ""):
            for row, key in batch.tombstones.items():
                if key:
                    records.make_retraction(row, id_in_key(key, path))

        self.survey.end_batch(table.names, header)
        return records.found(batch)


class _Records:
    """One batch while it is mapped. A row that is not kept is a fault, or else is ignored."""

    def __init__(self, table: Table, header: bool, faults: Faults, survey: Survey) -> None:
        self._table, self._header, self._faults, self._survey = table, header, faults, survey
        self.fields: dict[str, Column] = {}
        self.keep: Bools = np.ones(table.size, np.bool_)
        self.keep[list(faults)] = False

    def field(self, role: str, groups: list[list[int]]) -> Column | None:
        """Return a role's column, given the places that may hold it from best to worst."""
        names, column = self._table.names, None
        if groups and len(groups[0]) == 1:
            best = self._table.columns[groups[0][0]]
            if self._header or len(groups) == 1 or not columns.gaps(best):
                column, groups = best, groups[:1]
        if groups and column is None:
            if self._header:
                self._survey.note_clash(role, (names[place] for place in groups[0]))
                self._survey.insist_on(role)
            else:
                column = self._merged(role, groups)
        if column is not None:
            self._survey.note_names(role, [names[place] for group in groups for place in group])
        if role in self._survey.lacking:
            self._look_for(role, column)
        return column

    def make_retraction(self, row: int, vote_id: object) -> None:
        """Read a tombstone: a record with a key and no value."""
        for role, value in ("vote_id", vote_id), ("op", "retract"):
            if role not in self.fields:
                self.fields[role] = [None] * self._table.size
            self.fields[role][row] = value
        self.keep[row] = True
        del self._faults[row]

    def found(self, batch: Batch) -> Found:
        rows = np.flatnonzero(self.keep)
        fields, times, partitions = self.fields, batch.times, batch.partitions
        if len(rows) < self._table.size:
            fields = {role: columns.kept(column, self.keep) for role, column in fields.items()}
            times = None if times is None else times[rows]
            partitions = None if partitions is None else partitions[rows]
        ignored = self._table.size - len(rows) - len(self._faults)
        return Found(fields, rows, self._faults, ignored, times, partitions)

    def _look_for(self, role: str, column: Column | None) -> None:
        votes = self.keep
        if "op" in self.fields:
            votes = votes & ~columns.retractions(self.fields["op"], {})
        count = int(votes.sum())
        found = column is not None and (
            self._header or columns.gaps(columns.kept(column, votes)) < count
        )
        self._survey.note_records(role, count, found)

    def _merged(self, role: str, groups: list[list[int]]) -> Column:
        """Take a field from whichever name each message uses. Two equally good is a fault."""
        merged, settled = [None] * self._table.size, set[int]()
        for group in groups:
            name_in: dict[int, str] = {}
            for place in group:
                name = self._table.names[place]
                for row, value in enumerate(columns.as_list(self._table.columns[place])):
                    if value is None or row in settled or not self.keep[row]:
                        continue
                    if row in name_in:
                        self._faults[row] = self._survey.note_clash(role, (name_in[row], name))
                        value = None
                    merged[row], name_in[row] = value, name
            settled.update(name_in)
        if settled and all(row in self._faults for row in np.flatnonzero(self.keep).tolist()):
            self._survey.insist_on(role)
        return merged
