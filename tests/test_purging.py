"""An erased user's id leaves the state folder, and nothing else does."""

import asyncio
import json
import random
import shutil
import sys

import pytest

from streamrank.core.ledger.erasures import Erasures
from streamrank.service.rejects import WITHHELD, DeadLetters
from streamrank_consumers import local
from streamrank_consumers.batch import Batch
from tests.support.programs import eventually, running
from tests.test_moderating import ADA, T, audited, holders, lived, means, until, vote

ERASE = {"op": "erase_user", "user": ADA}

# A server that is killed once the purge has copied the log, or has renamed the copy.
DYING = """
import os, pathlib, signal, sys
from streamrank.cli.main import main
from streamrank_consumers.local import LocalLog
def die(*_): os.kill(os.getpid(), signal.SIGKILL)
rename = pathlib.Path.replace
if sys.argv.pop(1) == "copied":
    LocalLog._take_over = die
pathlib.Path.replace = lambda a, b: (rename(a, b), b.name == "events.log" and die())
main()
"""


def forget_checkpoints(state):
    for path in state.glob("checkpoint-*"):
        path.unlink()


@pytest.mark.parametrize("seed", range(3))
def test_the_purged_log_alone_gives_the_same_board_and_keeps_old_votes_out(tmp_path, seed):
    draw, settings = random.Random(seed), {"vote_id": "vote_id"}
    votes = [
        vote(draw.choice("ABCD"), draw.randint(1, 5), draw.choice([ADA, "bo", "cy", None]))
        | {"time": T + draw.randrange(50), "vote_id": draw.choice([None, draw.randrange(9)])}
        | {"category": draw.choice([None, None, "x", "y"])}
        for _ in range(60)
    ]
    hers = [each for each in votes if each["user"] == ADA]

    def seen(live):
        return [live.board.top(category=each) for each in (None, "x", "y")]

    async def erase(live):
        for start in range(0, 60, 10):
            await live.post(votes[start : start + 10])
        await live.post(vote("E", 5, ADA))
        await live.moderate(ERASE)
        return seen(live)

    async def redeliver(live):
        before = seen(live)
        await live.post(hers)
        assert seen(live) == before
        return before

    board = lived(tmp_path, erase, **settings)
    assert (holders(tmp_path, ADA), len([*tmp_path.glob("checkpoint-*")])) == ([], 2)
    assert audited(tmp_path)
    forget_checkpoints(tmp_path)
    assert lived(tmp_path, redeliver, **settings) == board
    assert not holders(tmp_path, ADA)


def test_an_erasure_outlasts_a_recount_from_a_backfill(tmp_path):
    (backfill := tmp_path / "old.csv").write_text(f"item,rating,user\nA,1,{ADA}\nA,5,bo\n")
    state = tmp_path / "state"
    lived(state, lambda live: live.moderate(ERASE), backfill=str(backfill))
    assert audited(state)
    forget_checkpoints(state)
    board = lived(state, lambda live: asyncio.sleep(0, live.board), backfill=str(backfill))
    assert (means(board), holders(state, ADA)) == ({"A": 5}, [])


def test_a_failing_purge_shows_and_is_tried_again_while_posts_go_on(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    async def script(live):
        await live.post(vote("A", 1, ADA))
        with monkeypatch.context() as patch:
            patch.setattr(local.shutil, "copyfileobj", full)
            await live.moderate(ERASE)
            await until(lambda: live.status()["purge"]["error"])
        assert live.status()["purge"]["pending"]

        def with_a_post(old, new, copy=shutil.copyfileobj, loop=asyncio.get_running_loop()):  # noqa: B008
            copy(old, new)
            monkeypatch.undo()
            asyncio.run_coroutine_threadsafe(live.post(vote("B", 2)), loop).result()

        monkeypatch.setattr(local.shutil, "copyfileobj", with_a_post)
        await until(lambda: live.status()["purge"] == {"pending": False, "error": None})
        await live.post(vote("C", 3))
        assert (means(live.board), holders(tmp_path, ADA)) == ({"B": 2, "C": 3}, [])

    lived(tmp_path, script)
    assert audited(tmp_path)


@pytest.mark.parametrize("moment", ["copied", "renamed"])
def test_a_kill_during_the_purge_loses_nothing_and_the_restart_finishes_it(tmp_path, moment):
    flags = "--scale=1:5", "--state", tmp_path, "--moderation-token=keeper"
    with running("serve", *flags, program=[sys.executable, "-c", DYING, moment]) as server:
        server.post(vote("A", 1, ADA), vote("A", 5, "bo"))
        server.request("/v1/moderation", json.dumps(ERASE).encode(), Authorization="Bearer keeper")
        eventually(lambda: server.process.poll() == -9)
    assert bool(holders(tmp_path, ADA)) == (moment == "copied")
    board = lived(tmp_path, lambda live: asyncio.sleep(0, live.board))
    assert (means(board), holders(tmp_path, ADA)) == ({"A": 5}, [])
    assert not [*tmp_path.glob("*.partial")]
    assert audited(tmp_path)


@pytest.mark.parametrize("user", [ADA, 'zoë "z" a/b', "4711", "long-" * 120])
@pytest.mark.parametrize("erased_first", [False, True])
def test_dead_letters_that_name_an_erased_user_are_withheld(user, erased_first):
    plain = json.dumps({"user": user})
    texts = plain, plain[:-2], plain.replace("/", "\\/"), json.dumps(plain), f"A,{user},5", "bo"
    reasons = dict.fromkeys(range(6), "bad") | {0: f"rating {user[:50]!r} is not a number"}
    letters = DeadLetters(erasures=(erasures := Erasures()))
    if erased_first:
        erasures.add(erasures.token(user.encode()), T, -1)
    letters.add(Batch([text.encode() for text in texts], str), reasons)
    if not erased_first:
        letters.withhold([user])
    kept = [json.loads(line) for line in letters.text().splitlines()]
    assert [each["record"] for each in kept] == [WITHHELD] * 5 + ["bo"]
    assert kept[0]["reason"] == "rating is not a number"


def test_deleting_upstream_after_an_erasure_does_not_bring_the_id_back(tmp_path):
    async def erase(live):
        await live.post([vote("A", 1, ADA, T), vote("B", 2, "bo", T)])
        await live.moderate(ERASE | {"time": T + 10})
        await live.post({"op": "retract", "item": "A", "user": ADA, "time": T + 20})

    async def deliver_late(live):
        await live.post(vote("A", 5, ADA, T + 15))
        assert means(live.board) == {"B": 2}

    for script in erase, deliver_late:
        lived(tmp_path, script)
        assert not holders(tmp_path, ADA)
        assert audited(tmp_path)
