"""Windows, half-lives and moderation in the replay kit."""

import pytest

from streamrank import EventError, SettingError
from streamrank.testing import (
    CRASH,
    Moderation,
    duplicated,
    replay,
    shuffled,
    simulated,
    with_crashes,
)
from tests.test_time_commands import MODERATION, VOTES, WEEKS, written

TIMED = {"hours": {"window": "2h"}, "fading": {"half_life": "1h"}}


def test_a_bad_day_changes_no_timed_or_moderated_board():
    votes = simulated(300)
    erasure = {"op": "erase_user", "user": votes[-1]["user"], "time": votes[-1]["time"]}
    log, settings = [*votes, Moderation(erasure)], {"scale": "1:5", "boards": TIMED}
    result = replay(log, **settings)
    assert replay(with_crashes(shuffled(duplicated(log))), **settings) == result
    assert result != replay(votes, **settings)
    assert 0 < result.boards["hours"].page().votes < result.boards["fading"].page().votes


def test_the_clock_follows_the_stop():
    result = replay(WEEKS, window="week")
    assert result.board.page().as_of == "2024-03-10T20:00:00Z"
    assert result.at(event=4).board.page().as_of == "2024-03-01T08:15:00Z"
    result.at(time="2024-03-03").assert_top(["kettle", "whisk", "toaster"], whole=True)
    result.at(time="2024-03-11").assert_top([])
    monday = next(step for step in result.changes() if step.event == 6)
    assert {each.item for each in monday.changes if each.after is None} == {"kettle", "toaster"}
    with pytest.raises(SettingError, match="needs the time of every vote"):
        replay([("kettle", 5)], scale="1:5", window="week")


def test_moderation_counts_from_its_own_topic_or_a_file(tmp_path):
    result = replay([*VOTES, *map(Moderation, MODERATION), CRASH], scale="1:5")
    result.assert_top([{"item": "A", "votes": 1}, {"item": "B", "votes": 1}], whole=True)
    assert [step.event for step in result.changes()][-1] == 8
    from_file = replay(written(tmp_path / "log.csv", VOTES + MODERATION), scale="1:5")
    assert from_file == result == from_file.at(event=8)
    with pytest.raises(EventError, match="moderation"):
        replay(VOTES + MODERATION, scale="1:5")
