"""The job on a real Flink cluster, against one streamrank process and against the recount."""

import os
import random
import shlex
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.support.broker import real_broker
from tests.support.flink import real_flink
from tests.support.flink_logs import NOON, Log
from tests.support.programs import run, running
from tests.support.recount import Event, assert_same, recount

pytestmark = pytest.mark.flink

VOTES = int(os.environ.get("FLINK_VOTES", "2000"))
"""In each stage."""
PATIENCE = 120
PASSWORD = "it's $ecret;"


@pytest.fixture(scope="module")
def flink(needs_java, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("STREAMRANK_KAFKA_PASSWORD", PASSWORD)
        cluster = stack.enter_context(real_flink(tmp_path_factory.mktemp("flink"), slots=3))
        patch.undo()
        yield cluster


class Trial:
    """Two topics of votes, the job for them, and the events that were sent."""

    def __init__(self, kafka, flink, scale, *flags, **ranking):
        self.kafka, self.flink, self.ranking = kafka, flink, {"scale": scale} | ranking
        any_time = {"message.timestamp.after.max.ms": str(2**63 - 1)}
        self.topics = sorted(kafka.topic(partitions=2, config=any_time) for _ in range(2))
        self.totals = kafka.topic(partitions=2, config={"cleanup.policy": "compact"})
        self.scoring = [f"--{name.replace('_', '-')}={value}" for name, value in ranking.items()]
        scale = scale if scale == "binary" else f"{scale[0]}:{scale[1]}"
        self.flags = ["--kafka", kafka.address, "--topic", ",".join(self.topics), "--scale", scale]
        self.flags += [*flags, *self.scoring]
        self.rng, self.events, self.sent = random.Random(0), [], 0
        self.producer = kafka.producer()

    def submit(self, parallelism, *flags, **settings):
        printed = run("flink", *self.flags, *flags, "--totals-topic", self.totals)
        assert printed.returncode == 0, printed.stderr
        self.replica = shlex.split(printed.stderr.partition("  streamrank ")[2].splitlines()[0])
        # The tests take their own checkpoints, so that a kill falls between two.
        settings |= {"execution.checkpointing.interval": "1 h", "parallelism.default": parallelism}
        [self.job] = self.flink.submit(printed.stdout, settings)
        self.flink.await_running(self.job)

    def send(self, records, place=None):
        for value, event, key, logged in records:
            topic, partition = divmod(self.rng.randrange(4) if place is None else place, 2)
            where = {"partition": partition, "timestamp": logged // 10**6}
            self.producer.produce(self.topics[topic], value, key, **where)
            self.events += [event._replace(partition=2 * topic + partition)] if event else []
            self.sent += 1
        assert self.producer.flush(60) == 0

    def abort(self, record):
        producer = self.kafka.producer(**{"transactional.id": self.totals})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce(self.topics[0], record.value, partition=0)
        producer.flush()
        producer.abort_transaction()

    @contextmanager
    def served(self):
        with (
            running("serve", *self.flags) as self.single,
            running(*self.replica, *self.scoring) as self.follower,
        ):
            try:
                yield
            finally:
                print(self.single.log(), self.follower.log())  # Shown if the test fails.

    def check(self):
        expected, deadline = recount(self.events, **self.ranking), time.monotonic() + PATIENCE
        self.single.settled(self.sent)
        board = self.single.top(10_000)
        assert_same(board, expected)
        while time.monotonic() < deadline and self.follower.top(10_000)["rows"] != board["rows"]:
            with suppress(OSError):
                self.flink.checkpoint(self.job)
            time.sleep(0.5)
        ours, theirs = (
            {row["item"]: (row["votes"], row["mean"]) for row in each["rows"]}
            for each in (self.follower.top(10_000), board)
        )
        assert ours == theirs, (
            set(ours.items()) ^ set(theirs.items()),
            self.flink.failures(self.job),
        )
        assert_same(self.follower.top(10_000), expected)
        assert self.follower.status()["rejected"] == 0


def test_the_board_survives_a_kill_and_a_rescale(flink, real_kafka):
    odd_name, odd_value = 'score.it\'s "a" \\ */ [*]', "é😀';\n-- \\"
    paths = {"item": "product.sku", "rating": odd_name, "vote_id": "review.id", "op": "action"}
    log = Log("1:5", paths, {"type": odd_value}, retract="Removed")
    flags = [f"--{role.replace('_', '-')}={path}" for role, path in paths.items()]
    flags += ["--where", f"type={odd_value}", "--where", "type=7", "--retract-op", "removed"]
    trial = Trial(real_kafka, flink, (1, 5), *flags, interval=0.9)
    trial.send(log.ordinary(trial.rng, VOTES))
    trial.abort(log.record(Event("aborted", 5)))
    trial.send(log.odd(), place=0)
    trial.send([log.record(Event("leaves", 5, "u", NOON))])
    trial.submit(parallelism=2)

    with trial.served():
        trial.check()

        trial.send(log.ordinary(trial.rng, VOTES))
        time.sleep(2)  # Folded, and in no checkpoint.
        flink.kill_task_manager(trial.job)
        trial.send([log.record(Event("leaves", None, "u", NOON + 1))])
        trial.send(log.ordinary(trial.rng, VOTES))
        flink.await_running(trial.job, failures=1)
        trial.check()

        savepoint = flink.stop(trial.job)
        trial.send(log.ordinary(trial.rng, VOTES))
        trial.submit(parallelism=3, **{"execution.state-recovery.path": savepoint})
        assert {each["parallelism"] for each in flink.ask(f"/jobs/{trial.job}")["vertices"]} == {3}
        trial.check()
        assert not flink.failures(trial.job)
    flink.stop(trial.job)


@pytest.mark.parametrize(
    ("scale", "ranking"),
    [("binary", {"method": "wilson"}), ((1, 5), {"method": "wilson", "positive_above": 4})],
)
def test_unmapped_fields(flink, real_kafka, scale, ranking):
    trial, log = Trial(real_kafka, flink, scale, **ranking), Log(scale)
    trial.send(log.ordinary(trial.rng, VOTES))
    trial.send(log.odd(), place=3)
    trial.submit(parallelism=2)
    with trial.served():
        trial.check()
    flink.stop(trial.job)


def test_the_cluster_fills_in_the_password(flink, tmp_path):
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    settings = (
        "sasl.enabled.mechanisms=PLAIN\n"
        f'listener.name.login.plain.sasl.jaas.config={module} required user_ada="{PASSWORD}";\n'
    )
    with real_broker(tmp_path, listeners={"LOGIN": "SASL_PLAINTEXT"}, settings=settings) as kafka:
        trial = Trial(kafka, flink, (1, 5), "--user", "none", "--time", "none", "--op", "none")
        trial.send([Log("1:5").record(Event("A", rating)) for rating in (5, 4)])
        address = f"127.0.0.1:{kafka.ports['LOGIN']}"
        trial.submit(2, "--kafka", address, "--kafka-sasl", "plain", "--kafka-username", "ada")
        trial.replica[trial.replica.index(address)] = kafka.address
        with trial.served():
            trial.check()
        flink.stop(trial.job)
