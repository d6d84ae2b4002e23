"""Tell the moderation in a log from its votes."""

import numpy as np

from streamrank.core.events import RETRACT, Events
from streamrank.core.tables.arrays import Bools


def is_moderation(events: Events) -> Bools:
    """Tell which events a topic of votes rejects: actions, and what stands for an erased event."""
    keyless: Bools = events.rating == RETRACT
    for ids in filter(None, (events.user, events.vote_id)):
        keyless &= ids.lengths() == 0
    return keyless if events.action is None else keyless | events.action.astype(np.bool_)
