"""Everything that is known of the items, whatever the method. Any number of boards can read it."""

import numpy as np

from streamrank.core import jit
from streamrank.core.arrays import Bools, Int32s, State, grown, settled
from streamrank.core.categories import Categories
from streamrank.core.events import NO_TIME, Catalogue, Events, Texts, Totals
from streamrank.core.ids import IdTable
from streamrank.core.ledger import Deltas, Ledger
from streamrank.core.sums import RunningSums
from streamrank.core.tallies import Tallies
from streamrank.errors import SettingError
from streamrank.scale import Scale


class Store:
    """After a write, call `settle` before reading."""

    def __init__(self, scale: Scale, positive_above: float, levels: int) -> None:
        self.scale, self.positive_above = scale, float(positive_above)
        self.items = IdTable()
        self.tallies = Tallies(scale, positive_above, levels)
        self.categories = Categories()
        self.sums = RunningSums(self.tallies, self.categories)
        self.changes = Journal()
        self.writes = 0
        """Rises with every change that a read could see."""
        self.version = 0
        """The events and rows of totals counted so far, however they were batched."""
        self.unavailable: Bools | None = None
        """By slot; None if no item is."""
        self.only_sums = False
        """Whether some votes came as a count and a sum, which tell nothing of their spread."""
        self._settled = 0
        self._ledger = Ledger()
        self._has_events = False
        self._cut_off = NO_TIME
        self._seeded = Ledger()  # The log's events up to the cut-off, which the totals hold too.
        self.names: Texts | None = None
        self.name_rows: Int32s = np.zeros(0, np.int32)  # By slot, from 1.

    def apply(self, events: Events) -> None:
        """Take the three steps of a write, where no other thread reads."""
        items = self.slots(events.item)
        self.count(events, items, self.record(events, items))

    def make_room(self, items: int) -> None:
        """Grow now for so many new items, in O(items there are). Reads may go on meanwhile."""
        if self.items.is_indexed:  # Or else a read may be building the index too.
            self.items.make_room(items)
            self.tallies.rows = grown(self.tallies.rows, self.items.count + items)

    def slots(self, items: Texts) -> Int32s:
        """Begin a write: give these items slots. No answer changes yet."""
        jit.expect(len(items.offsets) - 1)
        slots = self.items.intern(items)
        self.tallies.make_room(self.items.count)
        if self.unavailable is not None:
            self.unavailable = grown(self.unavailable, self.items.count)
        return slots

    def record(self, events: Events, items: Int32s) -> Deltas:
        """Put events in the ledger, in O(1) each. Reads may go on meanwhile."""
        self._has_events, deltas = True, self._ledger.apply(events, items)
        if self._cut_off != NO_TIME:
            # Taking away the board as it was at the cut-off, and not merely skipping its events,
            # lets a later event replace or retract a vote that is inside the totals.
            early = (events.time <= self._cut_off) & (events.time != NO_TIME)
            if early.any():
                twice = self._seeded.apply(events.only(early), items[early])
                twice["sign"] *= -1
                return np.concatenate([deltas, twice], dtype=deltas.dtype)
        return deltas

    def count(self, events: Events, items: Int32s, deltas: Deltas) -> None:
        """End the write of recorded events, in O(1) each."""
        self.writes, self.version = self.writes + 1, self.version + len(items)
        self.sums.take_out(deltas["item"].copy())
        self.tallies.add(deltas)
        if events.category:
            self._move(self.categories.name(items, events.category, events.time, events.partition))

    def add_totals(self, totals: Totals, cut_off: int = NO_TIME) -> None:
        """Count totals, which already hold every vote with a time up to `cut_off`."""
        if cut_off not in (NO_TIME, self._cut_off):
            if self._has_events or self._cut_off != NO_TIME:
                raise SettingError("a board has one cut-off, which must come before its first vote")
            self._cut_off = cut_off
        items = self.slots(totals.item)
        self.writes, self.version = self.writes + 1, self.version + len(items)
        self.sums.take_out(items)
        self.tallies.add_totals(items, totals)
        self.only_sums |= totals.levels is None
        if totals.category:
            moments = np.full(len(items), cut_off), np.zeros(len(items), np.int32)
            self._move(self.categories.name(items, totals.category, *moments))

    def set_catalogue(self, catalogue: Catalogue | None) -> None:
        """Replace the catalogue or drop it, in O(items)."""
        if catalogue is None:
            if not len(self.name_rows):
                return
            catalogue = Catalogue(Texts.of([]), None, None, np.zeros(0, np.bool_))
        items, self.writes = self.slots(catalogue.item), self.writes + 1
        self._move(self.categories.list(items, catalogue.category))
        self.names, self.name_rows = catalogue.name, np.zeros(items.max(initial=-1) + 1, np.int32)
        self.name_rows[items] = np.arange(1, len(items) + 1)

        unavailable = np.zeros(self.items.count, np.bool_)
        unavailable[items] = ~catalogue.available
        before = False if self.unavailable is None else self.unavailable[: len(unavailable)]
        self.sums.take_out(np.flatnonzero(unavailable != before).astype(np.int32))
        self.unavailable = unavailable if unavailable.any() else None

    def settle(self) -> None:
        """Bring the sums and the journal up to date, in O(items changed)."""
        if self._settled != self.writes:
            self._settled = self.writes
            self.changes.note(self.sums.put_back(), self.items.count)

    def state(self) -> State:
        """Return all that is known, in O(items changed). docs/checkpoints.md describes it."""
        self.settle()
        items, names = self.items.count, self.names or Texts.of([])
        unavailable = np.zeros(0, np.bool_) if self.unavailable is None else self.unavailable
        return {
            "scale": "binary" if self.scale.binary else [self.scale.low, self.scale.high],
            "positive_above": self.positive_above,
            "levels": self.tallies.levels,
            "version": self.version,
            "only_sums": self.only_sums,
            "has_events": self._has_events,
            "cut_off": self._cut_off,
            "items": self.items.state(),
            "tallies": self.tallies.of(None).rows,
            "sums": self.sums.state(),
            "ledger": self._ledger.state(),
            "seeded": self._seeded.state(),
            "categories": self.categories.state(items),
            "unavailable": unavailable[:items],
            "names": {
                "text": settled(names.data),
                "offsets": settled(names.offsets),
                "rows": settled(self.name_rows),
            },
        }

    @classmethod
    def restored(cls, state: State) -> "Store":
        """Take over the arrays of a State. Indexes are built when they are first needed."""
        store = cls(Scale.parse(state["scale"]), state["positive_above"], state["levels"])
        store.only_sums, store._has_events = state["only_sums"], state["has_events"]
        store._cut_off, store.sums.rows = state["cut_off"], state["sums"]
        store.version = state["version"]
        store.items.restore(state["items"])
        store.tallies.restore(state["tallies"])
        store._ledger.restore(state["ledger"])
        store._seeded.restore(state["seeded"])
        store.categories.restore(state["categories"])
        store.unavailable = state["unavailable"] if state["unavailable"].any() else None
        names, store.name_rows = state["names"], state["names"]["rows"]
        store.names = Texts(names["text"], names["offsets"]) if len(names["text"]) else None
        return store

    def warm_up(self) -> None:
        self._ledger.warm_up()

    @property
    def has_names(self) -> bool:
        return self.names is not None

    def display_name(self, slot: int) -> str | None:
        if self.names is None or not 0 <= slot < len(self.name_rows):
            return None
        row = self.name_rows.item(slot)
        return self.names.text(row - 1) or None if row else None

    def _move(self, items: Int32s) -> None:
        if len(items):
            self.sums.take_out(items)
            self.categories.move(items)


class Journal:
    """The items that changed lately, in order. A write costs the same however many boards read."""

    def __init__(self) -> None:
        self.position = 0
        self._start = 0
        self._slots: Int32s = np.zeros(0, np.int32)

    def note(self, slots: Int32s, items: int) -> None:
        filled = self.position - self._start
        if filled + len(slots) > len(self._slots):
            self._slots = np.empty(max(len(slots), 8192, items // 2), np.int32)
            self._start, filled = self.position, 0
        self._slots[filled : filled + len(slots)] = slots
        self.position += len(slots)

    def since(self, position: int) -> Int32s | None:
        """Return the items changed since `position`, or None if that is too long ago."""
        if position < self._start:
            return None
        return self._slots[position - self._start : self.position - self._start]
