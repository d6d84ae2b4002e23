"""A real, one-node Apache Kafka on loopback, run from its Maven artifacts."""

import hashlib
import shutil
import signal
import socket
import subprocess
import time
import uuid
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic
from filelock import FileLock

ROOT = Path(__file__).parents[2]
QUICK_START = "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"
"""For a Java program that lives a short while and does little."""

_PROPERTIES = """
process.roles=broker,controller
node.id=1
listeners={listeners}
advertised.listeners={listeners}
controller.quorum.bootstrap.servers=127.0.0.1:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map={protocols}
log.dirs={folder}/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
log.retention.ms=-1
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=8000000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
"""


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def jars(pom):
    """Fetch a pom's dependencies once, and return them as a class path."""
    folder = ROOT / ".cache" / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    with FileLock(ROOT / ".cache" / "jars.lock"):  # Tests run in several processes.
        if not (folder / "complete").exists():
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
            command = ["mvn", "-B", "-q", "-f", pom, *goal, f"-DoutputDirectory={folder}"]
            subprocess.run(command, check=True)
            (folder / "complete").touch()
    return f"{folder}/*"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


class Cluster:
    """What tests do to a running cluster, through a client that is not the one under test."""

    process = None

    def __init__(self, address):
        self.address = address
        self.admin = AdminClient({"bootstrap.servers": address, "log_level": 0})

    def topic(self, partitions=1, name=None, config=None):
        name = name or f"votes-{uuid.uuid4().hex[:8]}"
        if self.process:  # The mock cluster has no admin API, and makes a topic when asked for it.
            new = NewTopic(name, partitions, 1, config=config or {})
            self.admin.create_topics([new])[name].result()
        while not (producer := self.producer()).list_topics(name, 10).topics[name].partitions:
            time.sleep(0.05)
        producer.flush()
        return name

    def producer(self, **settings):
        basics = {"bootstrap.servers": self.address, "enable.idempotence": True, "log_level": 0}
        return Producer(basics | settings)

    def send(self, topic, values, partition=0, key=None, **settings):
        producer = self.producer(**settings)
        producer.list_topics(topic, 10)  # Unprompted, it takes a second to look the topic up.
        for value in values:
            producer.produce(topic, value, key, partition=partition)
        assert producer.flush(30) == 0


class Broker(Cluster):
    """One that can be stopped and started again, on the same ports and data."""

    def __init__(self, folder, java, listeners, settings):
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"} | listeners
        self.ports = dict(zip(protocols, free_ports(len(protocols)), strict=True))
        self.data, self._log = folder / "data", folder / "broker.log"
        self._properties = folder / "server.properties"
        basics = _PROPERTIES.format(
            listeners=",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            protocols=",".join(map(":".join, protocols.items())),
            controller=self.ports["CONTROLLER"],
            folder=folder,
        )
        self._properties.write_text(basics + settings)
        self._java = ["java", *java, "-cp", jars(Path(__file__).with_name("pom.xml"))]
        super().__init__(f"127.0.0.1:{self.ports['PLAINTEXT']}")

    def format(self, *options):
        """Give it empty storage, as a cluster with a new id."""
        shutil.rmtree(self.data, ignore_errors=True)
        tool = ["kafka.tools.StorageTool", "format", "--standalone", "-c", self._properties]
        cluster_id = urlsafe_b64encode(b"id" + uuid.uuid4().bytes[2:]).decode().rstrip("=")
        assert self._run(*tool, "-t", cluster_id, *options).wait() == 0, self._log.read_text()

    def start(self):
        self.process = self._run("kafka.Kafka", self._properties)
        self.admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        for _ in range(120):
            try:
                if self.admin.list_topics(timeout=1).brokers:
                    return
            except KafkaException:
                assert self.process.poll() is None, self._log.read_text()
        raise TimeoutError(self._log.read_text())

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _run(self, *arguments):
        with self._log.open("a") as log:
            return subprocess.Popen([*self._java, *arguments], stdout=log, stderr=log)


@contextmanager
def real_broker(folder, java=QUICK_START, listeners=None, settings="", storage=()):
    """`listeners` gives the security protocol of each further one, by its name."""
    broker = Broker(folder, java, listeners or {}, settings)
    broker.format(*storage)
    try:
        broker.start()
        yield broker
    finally:
        broker.kill()


@contextmanager
def mock_broker():
    """librdkafka's mock cluster, which speaks the wire protocol and needs no Java."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = owner.list_topics(timeout=10).brokers.values()
    yield Cluster(f"{broker.host}:{broker.port}")
