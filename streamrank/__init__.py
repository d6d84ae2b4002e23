"""An exact, live leaderboard from a stream of ratings."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamrank.errors import EventError, SettingError, StateError, StreamrankError

if TYPE_CHECKING:
    from streamrank.ranker import Explanation, Page, Prior, Ranker, Row

__all__ = [
    "EventError",
    "Explanation",
    "Page",
    "Prior",
    "Ranker",
    "Row",
    "SettingError",
    "StateError",
    "StreamrankError",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `streamrank --help` does not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'streamrank' has no attribute {name!r}")
    return getattr(import_module("streamrank.ranker"), name)
