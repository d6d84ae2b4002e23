"""A server's life on a simulated disk, with what it has promised at each moment."""

import random
from dataclasses import dataclass, field, replace

from streamrank.errors import StateError
from streamrank_consumers.errors import SourceError
from tests.support.disk import Disk
from tests.support.inside import serve
from tests.support.voters import (
    ACKNOWLEDGED,
    UNSURE,
    assert_counted,
    local_records,
    post,
    stored,
    votes,
)


@dataclass
class World:
    disk: Disk = field(default_factory=Disk)
    posts: dict = field(default_factory=dict)
    shown: int = 0
    """The events that a reader has seen counted."""
    saved: int = 0
    """The events that the status has said are in a checkpoint. Kafka may drop those."""

    def copy(self):
        return replace(self, disk=self.disk.copy(), posts=dict(self.posts))

    def summary(self):
        return self.disk.summary(), tuple(self.posts.items()), self.shown, self.saved

    def after_power_cuts(self):
        return (replace(self, disk=disk) for disk in self.disk.after_power_cuts())


def distinct(worlds):
    seen = set()
    for world in worlds:
        if (summary := world.summary()) not in seen:
            seen.add(summary)
            yield world


class Life:
    """One run. `moments` has the world before each step on the disk, and after each promise."""

    def __init__(self, world, fault=lambda step: False):
        self.world, self.moments, self.steps = world.copy(), [], []
        self._fault, self._over = fault, False

    def run(self, script):
        """The process dies at the script's end: it gets no chance to save."""

        def scripted(server):
            self.server = server
            try:
                self.restored = server.status()["checkpoint"]["events"]
                self.look()
                script(self)
            finally:
                self._over, self.world = True, self.world.copy()

        with self.world.disk.mounted(self._before) as root:
            self.state = root / "state"
            serve(self.state, scripted)
        return self

    def post(self, size=4):
        events = votes(random.Random(len(self.world.posts)), size)
        self.world.posts[events] = UNSURE
        code, reply = post(self.server, events)
        if code == 200:
            self.world.posts[events] = ACKNOWLEDGED
        self.look()
        return events, code, reply

    def save(self):
        self.server.save()
        return self.look()["checkpoint"]

    def look(self):
        self.server.catch_up()
        status = self.server.status()
        self.world.shown = max(self.world.shown, status["events"])
        self.world.saved = max(self.world.saved, status["checkpoint"]["events"])
        self.moments.append(self.world.copy())
        return status

    def check(self):
        events = stored(self.world.posts, local_records(self.state))
        assert_counted(self.server, events, categories=())
        assert len(events) >= self.world.shown, "events that were shown are missing"

    def _before(self, step):
        if self._over:
            raise OSError("the process is dead")
        self.steps.append(step)
        self.moments.append(self.world.copy())
        return self._fault(step)


def assert_recovers(worlds):
    """Restart in each world, and return how many different ones there were."""
    count = 0
    for world in distinct(worlds):
        try:
            life = Life(world).run(Life.check)
        except (StateError, SourceError) as error:
            raise AssertionError(f"it does not start: {error}") from error
        assert life.restored >= world.saved, "a checkpoint that was reported is missing"
        count += 1
    return count


def power_cuts(worlds):
    return (cut for world in distinct(worlds) for cut in world.after_power_cuts())
