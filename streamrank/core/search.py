"""Find items by part of an id or of a display name."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamrank.core.arrays import Bools
from streamrank.core.events import Texts
from streamrank.core.results import Match
from streamrank.core.store import Store
from streamrank.core.tallies import VOTES


def search(
    store: Store, reading: Callable[[], AbstractContextManager[object]], text: str, n: int
) -> list[Match]:
    """Return the best `n` matches, in O(all text), holding the store still only to copy the votes.

    Ids are only ever appended and a catalogue is replaced whole, so both can be read afterwards.
    """
    with reading():
        ids, names, name_rows = store.items.names(), store._names, store._name_rows
        votes = store.tallies.rows[: store.items.count, VOTES].copy()
        exact = store.items.find(text.encode())

    found = _contain(ids, text)
    if names is not None:
        found[: len(name_rows)] |= np.append(False, _contain(names, text))[name_rows]
    slots = np.flatnonzero(found & (votes > 0))
    if not (n := min(n, len(slots))):
        return []

    def match(slot: int) -> Match:
        row = name_rows.item(slot) if slot < len(name_rows) else 0
        name = names.text(row - 1) if names and row else None
        return Match(ids.text(slot), votes.item(slot), name or None)

    keys = pa.record_batch([slots != exact, -votes[slots], ids.to_arrow().take(slots)], list("abc"))
    best = pc.select_k_unstable(keys, n, [(key, "ascending") for key in "abc"]).to_numpy()
    return list(map(match, slots[best].tolist()))


def _contain(texts: Texts, text: str) -> Bools:
    return np.array(pc.match_substring(texts.to_arrow(), text, ignore_case=True))
