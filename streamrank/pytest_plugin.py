"""Fixtures of the replay kit. pytest loads this in every run, so it imports nothing heavy."""

import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from streamrank.testing import Replay


@pytest.fixture
def streamrank_settings() -> dict[str, Any]:
    """The settings of each `streamrank_replay`. Override it with yours, or with a `config`."""
    return {}


@pytest.fixture
def streamrank_replay(streamrank_settings: dict[str, Any]) -> Callable[..., "Replay"]:
    """`streamrank.testing.replay`, with `streamrank_settings` as its defaults."""
    from streamrank.testing import replay

    return partial(replay, **streamrank_settings)


@pytest.fixture
def streamrank_events(request: pytest.FixtureRequest) -> list[dict[str, Any]]:
    """1,000 simulated events on the scale 1:5, seeded by the test's name."""
    from streamrank.testing import simulated

    return simulated(seed=zlib.crc32(request.node.name.encode()))


def pytest_assertrepr_compare(op: str, left: object, right: object) -> list[str] | None:
    kit = sys.modules.get("streamrank.testing")
    if op == "==" and kit and isinstance(left, kit.Boards) and isinstance(right, kit.Boards):
        return [f"{left!r} == {right!r}", *left.differences(right)]
    return None
