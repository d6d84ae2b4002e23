"""When each event of a log happened, for cutting the log at a time.

Debezium follows a delete with a tombstone that has no time. The two are one happening, so an
untimed retraction that repeats the one just before it in its partition is given that one's time.
"""

import numpy as np

from streamrank.core.events import NO_TIME, RETRACT, Events
from streamrank.core.tables.arrays import Int64s
from streamrank.errors import SettingError

_Key = tuple[str, ...]


class Timeline:
    """One pass over a log. The events themselves are left as they are."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[_Key | None, int]] = {}  # By partition.

    def of(self, events: Events) -> Int64s:
        """Return the times of the next events, which each must have one."""
        times = self.known(events)
        if (untimed := times == NO_TIME).any():
            item = events.item.text(int(untimed.argmax()))
            raise SettingError(
                f"an event{f' of {item!r}' if item else ''} has no time, so it is neither before "
                "nor after a time; name the times with --time, or go by an event's number or an "
                "offset"
            )
        return times

    def known(self, events: Events) -> Int64s:
        """Return the times of the next events, with NO_TIME where there is no telling."""
        times = events.time.copy()
        order = np.argsort(events.partition, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(events.partition[order])) + 1):
            if len(rows):
                self._follow(events, rows, times)
        return times

    def _follow(self, events: Events, rows: Int64s, times: Int64s) -> None:
        def seen(row: int) -> tuple[_Key | None, int]:
            return _retracted(events, row), int(times[row])

        partition = int(events.partition[rows[0]])
        for at in np.flatnonzero((times[rows] == NO_TIME) & (events.rating[rows] == RETRACT)):
            key, time = seen(rows[at - 1]) if at else self._last.get(partition, (None, NO_TIME))
            if key and key == _retracted(events, rows[at]):
                times[rows[at]] = time
        self._last[partition] = seen(rows[-1])


def _retracted(events: Events, row: int) -> _Key | None:
    """Return the key of a retraction, and None for any other event."""
    if events.rating[row] != RETRACT or (events.action is not None and events.action[row]):
        return None
    user, vote_id = (ids.text(row) if ids else "" for ids in (events.user, events.vote_id))
    return (vote_id,) if vote_id else (events.item.text(row), user)
