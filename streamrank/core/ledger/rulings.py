"""What moderators have decided about items. The latest ruling wins, in any order of arrival.

One with no time wins too, and keeps the moment of the ruling that it replaces.
"""

import numpy as np

from streamrank.core.events import NO_TIME, Action
from streamrank.core.ledger.deltas import Deltas, picked
from streamrank.core.tables.arrays import Bools, Int32s, Int64s, State, grown

Moment = tuple[int, int]
"""A time, and the partition that breaks a tie."""

_NEVER = NO_TIME, -1
# The columns of an item's spans. A span of votes' times runs from its start to that of the next.
_START, _TIME, _PARTITION, _EXCLUDED = range(4)


class Rulings:
    def __init__(self) -> None:
        self.removed: dict[int, int] = {}
        """By item, the time up to which its votes are gone for good."""
        self._hidden: dict[int, tuple[int, int, bool]] = {}
        self._spans: dict[int, Int64s] = {}
        self._ruled_on: Bools = np.zeros(1, np.bool_)  # By item. The last is no item's.

    def remove(self, item: int, time: int) -> None:
        self._note(item)
        self.removed[item] = max(time, self.removed.get(item, NO_TIME))

    def removals(self, items: Int32s) -> tuple[Int64s, Int64s]:
        """Return the places of the removed items among these, and the time of each removal."""
        places = np.flatnonzero(self._ruled_on.take(items, mode="clip") & (items >= 0))
        distinct, codes = np.unique(items[places], return_inverse=True)
        gone = np.array([item in self.removed for item in distinct.tolist()], np.bool_)[codes]
        times = np.array([self.removed.get(item, 0) for item in distinct.tolist()], np.int64)
        return places[gone], times[codes[gone]]

    def latest_on(self, item: int) -> int:
        """Return the time of the latest ruling that can be undone."""
        spans = self._spans.get(item)
        hidden = self._hidden.get(item, _NEVER)[0]
        return hidden if spans is None else int(spans[:, _TIME].max(initial=hidden))

    def hide(self, item: int, hidden: bool, moment: Moment) -> None:
        held = self._hidden.get(item, _NEVER)[:2]
        if moment[0] == NO_TIME or moment >= held:
            self._hidden[item] = *max(moment, held), hidden

    def is_hidden(self, item: int) -> bool:
        return item in self._hidden and self._hidden[item][2]

    def hidden(self) -> list[int]:
        return [*filter(self.is_hidden, self._hidden)]

    def exclude(self, item: int, excluded: bool, action: Action, moment: Moment) -> None:
        """Rule on the votes in the range of `action`, in O(the item's rulings)."""
        self._note(item)
        spans = self._spans.get(item, np.array([[NO_TIME, *_NEVER, False]], np.int64))
        for edge in action.start, action.end:
            at = spans[:, _START].searchsorted(edge, "right")
            if spans[at - 1, _START] != edge:
                spans = np.insert(spans, at, [edge, *spans[at - 1, _TIME:]], axis=0)
        starts, times, partitions, _ = spans.T
        ruled = (starts >= action.start) & (starts < action.end)
        if moment[0] != NO_TIME:
            ruled &= (times < moment[0]) | (times == moment[0]) & (partitions <= moment[1])
            times[ruled], partitions[ruled] = moment
        spans[ruled, _EXCLUDED] = excluded
        self._spans[item] = spans

    def excludes(self, item: int, times: Int64s) -> Bools:
        if (spans := self._spans.get(item)) is None:
            return np.zeros(len(times), np.bool_)
        excluded: Bools = spans[:, _EXCLUDED] > 0
        return excluded.take(spans[:, _START].searchsorted(times, "right") - 1)

    def sifted(self, deltas: Deltas) -> Deltas:
        """Leave out the votes that are excluded."""
        if not self._spans:
            return deltas
        items, keep = deltas["item"], np.ones(len(deltas), np.bool_)
        places = np.flatnonzero(self._ruled_on.take(items, mode="clip"))
        places = places[items[places].argsort()]
        distinct, firsts = np.unique(items[places], return_index=True)
        for item, own in zip(distinct.tolist(), np.split(places, firsts)[1:], strict=True):
            keep[own] = ~self.excludes(item, deltas["time"][own])
        return deltas if keep.all() else picked(deltas, keep)

    def state(self) -> State:
        hidden = [(item, *ruling) for item, ruling in self._hidden.items()]
        spans = [(item, *span) for item, own in self._spans.items() for span in own.tolist()]
        return {
            "removed": np.array([*self.removed.items()], np.int64).reshape(-1, 2),
            "hidden": np.array(hidden, np.int64).reshape(-1, 4),
            "spans": np.array(spans, np.int64).reshape(-1, 5),
        }

    def restore(self, state: State) -> None:
        for item, time in state["removed"].tolist():
            self.remove(item, time)
        for item, time, partition, hidden in state["hidden"].tolist():
            self._hidden[item] = time, partition, bool(hidden)
        spans = state["spans"]
        for own in np.split(spans, np.flatnonzero(spans[:, 1] == NO_TIME))[1:]:
            self._note(item := own.item(0, 0))
            self._spans[item] = own[:, 1:].copy()

    def _note(self, item: int) -> None:
        self._ruled_on = grown(self._ruled_on, item + 2)
        self._ruled_on[item] = True
