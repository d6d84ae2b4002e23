"""Moderation that is posted: checked as a whole, dated, and then written to the log.

An erasure or a removal is written with its time, so that every reader of the log draws the line
in the same place. With none given, that is now, or the subject's latest vote if a voter's clock
was ahead.
"""

import time
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from streamrank.core.events import NO_TIME, Events, Texts
from streamrank.decode.encode import encoded
from streamrank.decode.parsing import UNREADABLE, WHOLE
from streamrank.decode.validate import Found, validate
from streamrank.decode.values import shown
from streamrank.errors import EventError
from streamrank.service.folding import Folder, refusal
from streamrank.service.posting import Records, Writing, messages_in, refuse_any
from streamrank.settings.inputs import MODERATION
from streamrank_consumers.source import Sink

MOST_ACTIONS = 1_000

_RANGE = "votes_from", "votes_until"
_FIELDS = "op", "user", "item", *_RANGE, "time"


class Moderating(Writing):
    def __init__(self, sink: Sink, folder: Folder) -> None:
        super().__init__(sink)
        self._folder, self._book = folder, folder.ranker.book

    def _checked(self, body: bytes) -> tuple[Records, int]:
        given = [_fields(row, each) for row, each in enumerate(messages_in(body, MOST_ACTIONS))]
        fields = {name: [each.get(name) for each in given] for name in _FIELDS}
        found = Found(fields, np.arange(len(given)))
        events, rejects, _ = validate(found, self._folder.ranker.scale, moderation=True)
        refuse_any(rejects, found, events)
        with self._folder.still():
            for row, (event, _) in enumerate(events.between_actions()):
                self._complete(event)
                if reason := refusal(self._book, event):
                    rejects[row] = reason
        if rejects:
            refuse_any(rejects, found, events)
        return list(encoded(events)), 0

    def _complete(self, event: Events) -> None:
        """Fill in a view of one event."""
        assert event.action is not None
        action, latest = event.action[0], NO_TIME
        if event.user and action.op == "erase_user":
            latest = self._book.ledger.latest_of(user := event.user.text(0).encode())
            if not self._folder.origin.kafka:  # The purge will leave only this.
                event.action[0] = replace(action, token=self._book.erasures.token(user))
        elif action.op == "remove_item":
            latest = self._latest_on(event.item)
        else:
            return
        if event.time[0] == NO_TIME:
            event.time[0] = max(time.time_ns(), latest)

    def _latest_on(self, item: Texts) -> int:
        ledger, slot = self._book.ledger, self._folder.ranker.slots_of(item).item()
        forgotten = ledger.anonymous.forgotten_until or NO_TIME
        return forgotten if slot < 0 else int(ledger.on(slot)["time"].max(initial=forgotten))


def _fields(row: int, message: bytes) -> dict[str, Any]:
    """Take no field that the op has no use for: a misspelt one would widen what it does."""
    try:
        given = msgspec.convert(WHOLE.decode(message), dict[str, Any])
    except UNREADABLE:
        raise EventError(f"event {row + 1}: not a valid JSON object; nothing was written") from None
    if (op := given.get("op")) not in MODERATION:
        problem = f"op must be one of {', '.join(MODERATION)}"
    else:
        subject = "user" if op == "erase_user" else "item"
        known = "op", subject, *_RANGE * op.endswith("_votes"), "time"
        if not (unknown := given.keys() - known):
            return given
        problem = f"{op} has no field {shown(min(unknown))}; it has {', '.join(known)}"
    raise EventError(f"event {row + 1}: {problem}; nothing was written")
