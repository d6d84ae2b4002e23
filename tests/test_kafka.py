"""The consumer's contract, against a real broker."""

import asyncio
import signal
import struct
from contextlib import aclosing

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka import TopicPartition as Offset
from confluent_kafka.admin import NewPartitions

from streamrank_consumers.batch import Lines
from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka import read_topic
from streamrank_consumers.unpack import WholeBatches
from tests.support.broker import ROOT, real_broker
from tests.support.programs import eventually, run, serving

VOTE = b'{"item": "A", "rating": 5}'


async def drain(source, at_least=0):
    """Read to the end, and return (partition, place, value, time) of each record."""
    records = []
    async with asyncio.timeout(60), aclosing(source.batches()) as batches:
        async for batch in batches:
            values = batch.records
            values = values.text.split(b"\n")[:-1] if isinstance(values, Lines) else values
            places = map(batch.where, range(len(values)))
            records += zip(
                batch.partitions.tolist(), places, values, batch.times.tolist(), strict=True
            )
            if len(records) >= at_least and source.lag(batch.position) == 0:
                return records
    return records


def numbered(start, stop):
    return [b"%d" % number for number in range(start, stop)]


async def test_it_reads_what_a_stock_consumer_reads(real_kafka):
    """Every codec, and transactions that commit and abort, with an abort last."""
    topic = real_kafka.topic(partitions=2)
    for codec in "none", "gzip", "snappy", "lz4", "zstd":
        real_kafka.send(topic, numbered(0, 3000), 1, codec, **{"compression.type": codec})
    real_kafka.send(topic, [b"two\nlines", None, b""])
    producer = real_kafka.producer(**{"transactional.id": topic})
    producer.init_transactions()
    for value in b"aborted", b"kept", b"aborted", b"kept", b"aborted":
        producer.begin_transaction()
        for partition in 0, 1:
            producer.produce(topic, value, partition=partition)
        producer.flush()
        (producer.commit_transaction if value == b"kept" else producer.abort_transaction)()

    options = {"bootstrap_servers": real_kafka.address, "isolation_level": "read_committed"}
    async with (
        read_topic(real_kafka.address, topic) as source,
        AIOKafkaConsumer(**options) as stock,
    ):
        ours = await drain(source, at_least=15_007)
        stock.assign([TopicPartition(topic, 0), TopicPartition(topic, 1)])
        await stock.seek_to_beginning()
        theirs = [await stock.getone() for _ in range(15_007)]
    expected = [
        (r.partition, f"{topic} partition {r.partition} offset {r.offset}", r.value, r.timestamp)
        for r in theirs
    ]
    assert sorted(ours, key=lambda r: r[0]) == sorted(expected, key=lambda r: r[0])
    assert b"aborted" not in {value for _, _, value, _ in ours}


async def test_a_topic_that_starts_inside_a_batch_says_what_is_gone(real_kafka, caplog):
    topic = real_kafka.topic()
    real_kafka.send(topic, numbered(0, 10), **{"linger.ms": 1000})
    await delete_before(real_kafka, topic, 4)
    async with read_topic(real_kafka.address, topic) as source:
        assert [record[2] for record in await drain(source)] == numbered(4, 10)
    assert "no longer holds offsets below 4" in caplog.text


async def delete_before(cluster, topic, offset):
    [deleted] = cluster.admin.delete_records([Offset(topic, 0, offset)]).values()
    await asyncio.wrap_future(deleted)


async def test_records_that_expire_unread_stop_it(real_kafka):
    topic = real_kafka.topic()
    real_kafka.send(topic, [b"x" * 500_000] * 12)  # Far more than is fetched ahead.
    async with read_topic(real_kafka.address, topic) as source:
        await delete_before(real_kafka, topic, 11)
        with pytest.raises(SourceError, match="no longer holds offset"):
            await drain(source)


async def test_new_partitions_are_read_and_old_ones_keep_their_place(real_kafka):
    topic = real_kafka.topic()
    real_kafka.send(topic, [b"old"])
    async with read_topic(real_kafka.address, topic) as source:
        assert len(await drain(source)) == 1
        real_kafka.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
        eventually(lambda: len(real_kafka.admin.list_topics(topic).topics[topic].partitions) == 2)
        real_kafka.send(topic, [b"new"], partition=1)
        assert [record[2] for record in await drain(source, at_least=1)] == [b"new"]


async def test_a_bad_checksum_in_one_partition_loses_nothing_in_any(real_kafka, caplog):
    topic = real_kafka.topic(partitions=3)
    for partition in range(3):
        real_kafka.send(topic, numbered(0, 5), partition)
    segment = next((real_kafka.data / f"{topic}-1").glob("*.log"))
    good = segment.read_bytes()

    def overwrite(content):
        with segment.open("r+b") as file:
            file.write(content)

    overwrite(good[:-2] + b"??")
    async with read_topic(real_kafka.address, topic) as source:
        reading = asyncio.create_task(drain(source))
        await asyncio.to_thread(eventually, lambda: caplog.text.count("Invalid CRC") >= 3)
        overwrite(good)
        records = sorted((partition, value) for partition, _, value, _ in await reading)
    assert records == [(partition, value) for partition in range(3) for value in numbered(0, 5)]


def test_a_control_batch_emptied_by_compaction_is_passed_over():
    builder = DefaultRecordBatchBuilder(2, 0, True, 7, 0, 0, 1024)
    batch = builder.build()
    batch[22] |= 0x20  # The control bit of the attributes.
    struct.pack_into(">I", batch, 17, calc_crc32c(bytes(batch[21:])))
    fetched = WholeBatches(None, MemoryRecords(bytes(batch)), [], 0, None, None, True, 1)
    assert (list(fetched), fetched.next_fetch_offset) == ([], 1)


def test_serve_does_not_create_a_misspelt_topic_but_publish_makes_its_own(real_kafka):
    source = "--kafka", real_kafka.address, "--topic", "not-there"
    assert "has no topic 'not-there'" in run("serve", *source, "--scale", "1:5").stderr
    assert "not-there" not in real_kafka.admin.list_topics().topics
    assert run("publish", ROOT / "examples" / "ratings.csv", *source).returncode == 0
    assert "not-there" in real_kafka.admin.list_topics().topics


def test_a_group_is_told_the_offsets_and_never_asked(real_kafka):
    topic = real_kafka.topic()
    real_kafka.send(topic, [VOTE] * 3)

    def committed():
        asked = real_kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic)])
        return [partition.offset for partition in asked[topic].result().topic_partitions]

    for _ in range(2):
        with serving(real_kafka, topic, "--group", topic) as server:
            assert server.settled(3)["events"] == 3
            eventually(lambda: committed() == [3])


def test_in_an_outage_it_keeps_serving_then_resumes_and_can_be_stopped(needs_java, tmp_path):
    with real_broker(tmp_path) as cluster, serving(cluster, topic := cluster.topic()) as server:
        cluster.send(topic, [VOTE])
        server.settled(1)
        cluster.process.send_signal(signal.SIGSTOP)
        eventually(lambda: not server.status()["caught_up"])
        assert server.top()["votes"] == 1
        cluster.process.send_signal(signal.SIGCONT)
        cluster.send(topic, [VOTE])
        assert server.settled(2)["events"] == 2

        cluster.process.kill()
        eventually(lambda: not server.status()["caught_up"])
        server.process.terminate()
        assert server.process.wait(20) == 0
        assert "Traceback" not in server.log()
