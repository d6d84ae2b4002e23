"""Moderation on a server: who may, what it does, and what it refuses."""

import asyncio
import json
import time
from datetime import UTC, datetime

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamrank import consume
from streamrank.core.ledger import anonymous
from streamrank.errors import EventError, SettingError, StateError
from streamrank.service.audit import audit
from streamrank.service.state import last_saved
from streamrank.web.guard import Guard
from streamrank_consumers.kafka import Connection
from tests.support.programs import eventually, run, running
from tests.support.recount import Event, Ruling, assert_same, recount

T = 1_700_000_000
ADA = "ada@example.org"


def vote(item, rating, user=None, time=None, **more):
    return {"item": item, "rating": rating, "user": user, "time": time} | more


def lived(state, script, **settings):
    async def main():
        async with consume(scale="1:5", state=state, **settings) as live:
            return await script(live)

    return asyncio.run(main())


def means(board):
    return {row.item: row.mean for row in board.top(99)}


def holders(state, text):
    return [path.name for path in state.iterdir() if text.encode() in path.read_bytes()]


def audited(state, connection=None):
    report = asyncio.run(audit(last_saved(state), connection))
    return report["equal"] and report["checkpoint"] == report["recount"]


async def until(check):
    await asyncio.to_thread(eventually, check)


def test_the_route_and_the_commands_equal_a_recount_and_a_voter_cannot_moderate(tmp_path):
    events = [Event("A", 5, ADA, T), Event("A", 4, "bo", T), Event("B", 3, "bo", T)]
    events += [Event("B", 1, None, T + 100), Event("C", 2, "cy", T), Event("D", 2, "cy", T)]
    tokens = "--write-token=voter", "--moderation-token=keeper"
    with running("serve", "--scale=1:5", "--state", tmp_path, *tokens) as server:

        def send(route, body, token):
            body, header = json.dumps(body).encode(), f"Bearer {token}"
            return server.request(f"/v1/{route}?wait=true", body, Authorization=header)

        assert send("events", [vote(*each[:4]) for each in events], "voter")[0] == 200
        erase = {"op": "erase_user", "user": ADA}
        assert send("moderation", erase, "voter")[0] == send("events", erase, "keeper")[0] == 401
        for forged in erase, {"op": "hide_item", "item": "A", "rating": 5}, {"op": "erased"}:
            status, reply = send("events", forged, "voter")
            assert (status, "is moderation" in reply["error"]) == (400, True)
        assert_same(server.top(), recount(events, (1, 5)))

        url = f"--url={server.url}"
        assert "--moderation-token" in run("moderate", "erase-user", ADA, url).stderr
        done = run("moderate", "exclude-votes", "B", f"--from={T + 50}", url, tokens[1])
        assert done.returncode == 0, done.stderr
        events.append(Ruling("exclude_votes", "B", votes_from=T + 50))
        assert_same(server.top(), recount(events, (1, 5)))
        on_items = ("hide_item", "C"), ("remove_item", "D"), ("restore_item", "C")
        actions = [{"op": op, "item": item} for op, item in (*on_items, ("include_votes", "B"))]
        for action in erase, *actions:
            assert send("moderation", action, "keeper")[1]["visible"]
            events.append(Ruling(**action))
            assert_same(server.top(), recount(events, (1, 5)))
        eventually(lambda: server.status()["purge"] == {"pending": False, "error": None})
        assert not holders(tmp_path, ADA)
        assert ADA not in server.log()
    assert audited(tmp_path)


def test_moderation_needs_a_token_and_a_topic_of_its_own(tmp_path):
    with pytest.raises(HTTPException, match="--moderation-token"):
        Guard().admit_moderator(Request({"type": "http", "headers": [(b"host", b"localhost")]}))
    for other in "read_token", "write_token":
        with pytest.raises(SettingError, match="must differ"):
            Guard(moderation_token="same", **{other: "same"})
    for topics in {"topic": "t"}, {"write_topic": "t"}:
        with pytest.raises(SettingError, match="of its own"):
            lived(tmp_path, None, kafka="127.0.0.1:1", moderation_topic="t", **topics)


def test_a_bad_action_is_refused_with_its_whole_post(tmp_path, monkeypatch):
    monkeypatch.setattr(anonymous, "KEPT", 1)
    bad = {
        "op must be one of": [vote("A", 5), {"op": "erased"}, {"op": ["hide_item"]}],
        "no field 'until'": [{"op": "exclude_votes", "item": "A", "votes_from": T, "until": T}],
        "no field 'user_digest'": [{"op": "erase_user", "user_digest": "00" * 32}],
        "needs a user": [{"op": "erase_user"}],
        "JSON object": [7],
        "over a day": [{"op": "erase_user", "user": "bo", "time": "2099-01-01"}],
        "only added up": [{"op": "exclude_votes", "item": "A", "votes_from": T}],
    }

    async def script(live):
        await live.post([vote("A", 5, None, T), vote("A", 3, None, T)])
        for cause, actions in bad.items():
            for action in actions:
                with pytest.raises(EventError, match=f"event 2: .*{cause}"):
                    await live.moderate([{"op": "hide_item", "item": "A"}, action])
        assert (means(live.board), live.status()["events"]) == ({"A": 4}, 2)

    lived(tmp_path, script)


def test_an_undated_action_covers_votes_from_a_fast_clock_and_the_next_vote_counts(tmp_path):
    soon = int(time.time()) + 300
    early = [vote("A", 1, ADA, soon), vote("B", 1, "bo", soon), vote("C", 1, "cy")]

    async def script(live):
        await live.post(early, wait=False)
        users = [{"op": "erase_user", "user": user} for user in (ADA, "cy")]
        await live.moderate([*users, {"op": "remove_item", "item": "B"}])
        await live.post(early[:2])
        assert means(live.board) == {}
        await live.post([vote("A", 5, ADA), vote("B", 4, "di"), vote("C", 3, "cy")])
        assert means(live.board) == {"A": 5, "B": 4, "C": 3}

    lived(tmp_path, script)
    assert audited(tmp_path)


def test_a_timed_board_can_be_added_and_moves_with_the_wall_clock(tmp_path, monkeypatch):
    now = int(time.time())
    boards = {"hour": {"window": "1h"}, "fading": {"half_life": "1h"}}
    votes = [vote("A", 5, "bo", now - 7200), vote("A", 1, None, now - 1800), vote("B", 3, "bo")]
    lived(tmp_path, lambda live: live.post(votes))

    async def script(live):
        assert means(live.boards["hour"]) == {"A": 1, "B": 3}
        assert means(live.boards["fading"])["A"] == pytest.approx(1 + 4 / (1 + 2**1.5))
        with monkeypatch.context() as patch:
            patch.setattr("streamrank.clock.time_ns", lambda: (now + 1801) * 10**9)
            page = live.boards["hour"].page()
        assert [row.item for row in page.rows] == ["B"]
        assert datetime.fromisoformat(page.as_of) == datetime.fromtimestamp(now + 1801, UTC)

    for _ in range(2):
        lived(tmp_path, script, boards=boards)


def test_replicas_agree_and_only_the_moderation_topic_moderates(real_kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(anonymous, "KEPT", 1)
    votes, posts, actions = real_kafka.topic(2), real_kafka.topic(), real_kafka.topic(2)
    log = {"kafka": real_kafka.address, "topic": votes, "write_topic": posts}
    first, second = tmp_path / "first", tmp_path / "second"

    def send(topic, *records):
        real_kafka.send(topic, [json.dumps(each).encode() for each in records])

    def records(live):
        return live.status()["events"], live.status()["rejected"]

    hide = {"op": "hide_item", "item": "A"}
    send(votes, vote("A", 1, ADA, T), vote("A", 5, "bo", T), vote("B", ADA, ADA), hide)
    send(votes, vote("C", 2, None, T), vote("C", 2, None, T))
    send(posts, hide, {"op": "erased", "vote_id": "1"})
    send(actions, vote("B", 5, "bo"), {"op": "erased"})

    async def unmoderated(live):
        await until(lambda: records(live) == (4, 4))
        with pytest.raises(SettingError, match="--moderation-topic"):
            await live.moderate(hide)

    async def moderated(live):
        assert await live.moderate({"op": "erase_user", "user": ADA}) == (1, 0, True)
        send(votes, vote("A", 1, ADA, T), vote("B", 9, ADA))
        await until(lambda: records(live) == (6, 7))
        return live.board.top()

    async def replica(live):
        await until(lambda: records(live) == (6, 7))
        return live.board.top()

    async def too_late(live):
        send(actions, {"op": "exclude_votes", "item": "C", "votes_from": T, "votes_until": "none"})
        await until(lambda: records(live) == (6, 8))

    lived(first, unmoderated, **log)
    assert holders(first, ADA)
    rows = lived(first, moderated, moderation_topic=actions, **log)
    assert [(row.item, row.mean) for row in rows] == [("A", 5), ("C", 2)]
    assert lived(second, replica, moderation_topic=actions, **log) == rows
    assert holders(first, ADA) == holders(second, ADA) == []
    lived(first, too_late, moderation_topic=actions, **log)
    assert "only added up" in (first / "rejected.jsonl").read_text()
    assert audited(first, Connection(real_kafka.address))
    with pytest.raises(StateError, match="--moderation-topic"):
        lived(first, replica, **log)


def test_what_is_dated_ahead_blocks_neither_honest_votes_nor_an_undo(tmp_path):
    now = int(time.time())

    async def script(live):
        await live.post([vote("A", 1, "bo", now + 80_000), vote("B", 2, "bo")])
        await live.moderate({"op": "remove_item", "item": "A"})
        await live.post(vote("A", 5, "cy", now + 100))
        await live.moderate({"op": "hide_item", "item": "B", "time": now + 3600})
        await live.moderate({"op": "restore_item", "item": "B"})
        assert means(live.board) == {"A": 5, "B": 2}

    lived(tmp_path, script)
    assert audited(tmp_path)


def test_a_backfill_may_hold_moderation(tmp_path):
    events = (
        vote("A", 1, ADA, T),
        vote("A", 5, "bo", T),
        {"op": "erase_user", "user": ADA, "time": T},
    )
    (path := tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, events)))

    async def script(live):
        assert means(live.board) == {"A": 5}

    lived(tmp_path / "state", script, backfill=path)
