"""An exact, live leaderboard from a stream of ratings."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamrank.errors import CursorError, EventError, SettingError, StateError, StreamrankError

if TYPE_CHECKING:
    from streamrank.core.boards.changes import Change, Update
    from streamrank.core.results import Explanation, Lookup, Match, Page, Prior, Row
    from streamrank.leaderboard import Leaderboard
    from streamrank.ranker import Ranker
    from streamrank.service.live import Live
    from streamrank.service.run import consume

__all__ = [
    "Change",
    "CursorError",
    "EventError",
    "Explanation",
    "Leaderboard",
    "Live",
    "Lookup",
    "Match",
    "Page",
    "Prior",
    "Ranker",
    "Row",
    "SettingError",
    "StateError",
    "StreamrankError",
    "Update",
    "consume",
]

_HOMES = {
    "Change": "core.boards.changes",
    "Leaderboard": "leaderboard",
    "Live": "service.live",
    "Ranker": "ranker",
    "Update": "core.boards.changes",
    "consume": "service.run",
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `streamrank --help` does not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'streamrank' has no attribute {name!r}")
    return getattr(import_module(f"streamrank.{_HOMES.get(name, 'core.results')}"), name)
