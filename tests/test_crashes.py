"""A crash, a power cut or a failed call at each step on a simulated disk."""

import errno
import os
from functools import partial
from pathlib import Path

import pytest

from streamrank.checkpoint import checkpoints_in
from streamrank.errors import StateError
from streamrank_consumers.errors import SourceError
from tests.support.trials import Life, World, assert_recovers, distinct, power_cuts
from tests.support.voters import REFUSED, move_offset

LOG = Path("state/events.log")


def three_checkpoints(life):
    """The first comes with the start, and the third deletes it."""
    for _ in range(2):
        life.post()
        life.save()
    life.post()


def nothing(step):
    return False


def crash_at_each_step(fault=nothing):
    return assert_recovers(Life(World(), fault).run(three_checkpoints).moments)


def cut_the_power_at_each_step(fault=nothing):
    return assert_recovers(power_cuts(Life(World(), fault).run(three_checkpoints).moments))


def crash_and_then_cut_the_power(fault=nothing):
    """A crash leaves things unsynced, which the next run must not build on."""
    crashes = distinct(Life(World(), fault).run(Life.post).moments)
    lives = (Life(world, fault).run(Life.post) for world in crashes)
    return assert_recovers(power_cuts(moment for life in lives for moment in life.moments))


def refuse_and_then_cut_the_power(fault=nothing):
    def failing(step):
        if step == "sync in _write":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return fault(step)

    def refused(life):
        events, code, _ = life.post()
        assert code == 503
        life.world.posts[events] = REFUSED

    return assert_recovers(power_cuts([Life(World(), failing).run(refused).world]))


@pytest.fixture(scope="module")
def torn():
    """Two checkpoints, a post after them, and half of another."""
    world = Life(World()).run(three_checkpoints).world
    file = world.disk.linked()[LOG]
    world.disk.versions[file] = (world.disk.versions[file][-1] + b"#1 00000000 12 1 0 99\n{",)
    return world


def test_a_crash_at_each_step():
    assert crash_at_each_step() > 15


def test_a_power_cut_at_each_step():
    assert cut_the_power_at_each_step() > 30


def test_a_power_cut_at_each_step_after_a_crash():
    assert crash_and_then_cut_the_power() > 30


def test_a_refused_post_does_not_come_back_after_a_power_cut():
    assert refuse_and_then_cut_the_power()


def test_a_crash_or_power_cut_while_a_torn_write_is_dropped(torn):
    life = Life(torn).run(Life.post)
    assert "truncate" in life.steps
    assert_recovers([*life.moments, *power_cuts(life.moments)])


class Fault:
    """Fails the step with this number, and if it lasts, later ones until it is `mended`."""

    def __init__(self, kind, at):
        self.kind, self.left, self.failures, self.mended = kind, at, 0, False

    def __call__(self, step):
        self.left -= 1
        if self.left >= 0 or self.mended or (self.kind == "EIO once" and self.failures):
            return False
        if self.kind == "ENOSPC" and step in ("delete", "truncate"):
            return False
        if self.kind == "ENOSPC" and step == "write" and self.left == -1:
            return True
        self.failures += 1
        number = errno.ENOSPC if self.kind == "ENOSPC" else errno.EIO
        raise OSError(number, os.strerror(number))


def post_and_save(life):
    life.post()
    life.save()


def weather(life, fault):
    """Each failure is reported, the board stays exact, and all is well once the disk is."""
    before, (events, code, reply) = fault.failures, life.post()
    assert code == (503 if fault.failures > before else 200)
    if code == 503:
        assert "cannot write events.log" in reply["error"]
        assert life.look()["write_error"] == reply["error"]
        if fault.kind == "EIO once":  # Otherwise, taking it back may have failed too.
            life.world.posts[events] = REFUSED
    before, checkpoint = fault.failures, life.save()
    assert bool(checkpoint["error"]) == (fault.failures > before)
    life.at_worst, fault.mended = life.world.copy(), True

    assert life.post()[1] == 200
    checkpoint, status = life.save(), life.look()
    assert (checkpoint["error"], checkpoint["events"]) == (None, status["events"])
    assert (status["write_error"], status["caught_up"]) == (None, True)
    assert len(checkpoints_in(life.state)) == 2
    life.check()


def fail_at(world, kind, at):
    """Return whether the server started."""
    life = Life(world, fault := Fault(kind, at))
    try:
        worst = life.run(partial(weather, fault=fault)).at_worst
    except (StateError, SourceError):
        worst = life.world
    assert_recovers([worst, *power_cuts([worst])])
    return worst is not life.world


def unlike_their_neighbours(steps):
    return [at for at in range(len(steps)) if set(steps[max(at - 1, 0) : at + 2]) != {"write"}]


@pytest.mark.parametrize("kind", ["EIO once", "EIO", "ENOSPC"])
def test_a_failed_call_at_each_step(torn, kind):
    steps = Life(torn).run(post_and_save).steps
    assert {"truncate", "create", "write", "rename", "delete"} < set(steps)
    # Within a row of writes, a lasting EIO is no different from ENOSPC.
    for at in unlike_their_neighbours(steps) if kind == "EIO" else range(len(steps)):
        assert fail_at(torn, kind, at) == (at >= steps.index("write")), (at, steps[at])


@pytest.mark.parametrize("kind", ["EIO once", "ENOSPC"])
def test_a_failed_call_stops_a_first_start_and_does_not_spoil_the_next(kind):
    steps = Life(World()).run(Life.look).steps
    assert "rename" in steps
    for at in unlike_their_neighbours(steps):
        assert not fail_at(World(), kind, at), (at, steps[at])


def test_a_checkpoint_that_cannot_be_deleted_does_not_fill_the_disk(torn):
    def stuck(step):
        if step == "delete":
            raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    def idle(life):
        for _ in range(3):
            checkpoint = life.save()
        assert checkpoint["error"]
        assert checkpoint["events"] == life.world.shown
        assert len(checkpoints_in(life.state)) == 3

    Life(torn, stuck).run(idle)


def with_no_other_folder_sync(fault):
    """The first checkpoint syncs the folder too, but the log must not depend on that."""
    life = Life(World(), lambda step: fault(step) or step == "sync_folder in replacing")
    world = life.run(Life.post).world
    assert all(LOG in disk.linked() for disk in world.disk.after_power_cuts()), "the log is missing"


def test_the_log_survives_a_power_cut_by_itself():
    with_no_other_folder_sync(nothing)


SYNCS = {
    "sync in _write": (cut_the_power_at_each_step, "acknowledged post is missing"),
    "sync in _cut": (refuse_and_then_cut_the_power, "refused post is there"),
    "sync in _recover": (crash_and_then_cut_the_power, "shown are missing"),
    "sync_folder in _recover": (with_no_other_folder_sync, "the log is missing"),
    "sync in replacing": (cut_the_power_at_each_step, "no checkpoint in .* is usable"),
    "sync_folder in replacing": (cut_the_power_at_each_step, "reported is missing"),
    "sync_folder in make_folder": (cut_the_power_at_each_step, "acknowledged post is missing"),
}


@pytest.mark.parametrize("removed", SYNCS)
def test_the_checks_fail_without_each_sync(removed):
    trial, complaint = SYNCS[removed]
    with pytest.raises(AssertionError, match=complaint):
        trial(lambda step: step == removed)


def test_there_is_no_other_sync(torn):
    steps = Life(torn).run(post_and_save).steps + Life(World()).run(Life.post).steps
    assert {step for step in steps if step.startswith("sync")} == SYNCS.keys()


@pytest.mark.parametrize("shift", [-1, 1])
def test_the_checks_fail_with_a_stored_offset_off_by_one(shift):
    def misplace(life):
        ends = [0]
        for posted in 1, 2, 3:
            life.post(size=1)
            ends.append((life.state / LOG.name).stat().st_size)
            if posted == 2:
                life.save()
        # The byte moves with the offset, or else the log itself would notice.
        move_offset(life.state, "local log", shift, mark=str(ends[2 + shift]))

    world = Life(World()).run(misplace).world
    with pytest.raises(AssertionError, match="the counts differ"):
        assert_recovers([world])
