"""Replay logs through the production pipeline in your own tests, with no broker and no sleeps."""

from streamrank.testing.boards import Boards
from streamrank.testing.consumer import Reject
from streamrank.testing.replaying import Replay, Step, replay
from streamrank.testing.script import CHECKPOINT, CRASH, Message, Moderation
from streamrank.testing.streams import duplicated, events_in, shuffled, simulated, with_crashes

__all__ = [
    "CHECKPOINT",
    "CRASH",
    "Boards",
    "Message",
    "Moderation",
    "Reject",
    "Replay",
    "Step",
    "duplicated",
    "events_in",
    "replay",
    "shuffled",
    "simulated",
    "with_crashes",
]
