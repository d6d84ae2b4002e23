"""A real, one-node Apache Kafka on loopback, run from its Maven artifacts."""

import hashlib
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

ROOT = Path(__file__).parents[2]

_PROPERTIES = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
controller.quorum.bootstrap.servers=127.0.0.1:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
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
"""


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def jars(pom):
    """Fetch a pom's dependencies once, and return them as a class path."""
    folder = ROOT / ".cache" / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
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

    def __init__(self, address, process=None, data=None):
        self.address, self.process, self.data = address, process, data
        self.admin = AdminClient({"bootstrap.servers": address, "log_level": 0})

    def topic(self, partitions=1):
        name = f"votes-{uuid.uuid4().hex[:8]}"
        if self.process:  # The mock cluster has no admin API, and makes a topic when asked for it.
            self.admin.create_topics([NewTopic(name, partitions, 1)])[name].result()
        while not (producer := self.producer()).list_topics(name, 10).topics[name].partitions:
            time.sleep(0.05)
        producer.flush()
        return name

    def producer(self, **settings):
        basics = {"bootstrap.servers": self.address, "enable.idempotence": True, "log_level": 0}
        return Producer(basics | settings)

    def send(self, topic, values, partition=0, key=None, **settings):
        producer = self.producer(**settings)
        for value in values:
            producer.produce(topic, value, key, partition=partition)
        assert producer.flush(30) == 0


@contextmanager
def real_broker(folder, heap="512m"):
    port, controller = free_ports(2)
    properties = folder / "server.properties"
    properties.write_text(_PROPERTIES.format(port=port, controller=controller, folder=folder))
    java = ["java", f"-Xmx{heap}", "-cp", jars(Path(__file__).with_name("pom.xml"))]
    storage = ["kafka.tools.StorageTool", "format", "--standalone", "-t", "c3RyZWFtcmFuay10ZXN0cw"]
    with (folder / "broker.log").open("w") as log:
        subprocess.run([*java, *storage, "-c", properties], stdout=log, stderr=log, check=True)
        process = subprocess.Popen([*java, "kafka.Kafka", properties], stdout=log, stderr=log)
    try:
        cluster = Cluster(f"127.0.0.1:{port}", process, folder / "data")
        for _ in range(120):
            try:
                if cluster.admin.list_topics(timeout=1).brokers:
                    break
            except KafkaException:
                assert process.poll() is None, (folder / "broker.log").read_text()
        yield cluster
    finally:
        process.kill()
        process.wait()


@contextmanager
def mock_broker():
    """librdkafka's mock cluster, which speaks the wire protocol and needs no Java."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = owner.list_topics(timeout=10).brokers.values()
    yield Cluster(f"{broker.host}:{broker.port}")
