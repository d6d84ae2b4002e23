"""What a log can do to its reader while the broker stays up."""

import asyncio
import struct
import time

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c
from confluent_kafka.admin import NewPartitions
from msgspec.structs import replace

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka import Connection, write_topic
from streamrank_consumers.kafka.internals import WholeBatches
from streamrank_consumers.position import Position
from tests.support.programs import eventually
from tests.support.topics import (
    delete,
    delete_before,
    numbered,
    read_all,
    reading,
    recreate,
    transact,
)

REMEDIES = r".*--skip-gaps.*new --state"
COMPACTED = {"cleanup.policy": "compact", "delete.retention.ms": "3600000"}


async def read_first(cluster, values, key=None, **details):
    """Return a new topic of these values, and the position after them."""
    topic = cluster.topic(**details)
    cluster.send(topic, values, key=key)
    return topic, (await read_all(cluster, topic)).position


def add_partition(cluster, topic):
    cluster.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    eventually(lambda: len(cluster.admin.list_topics(topic).topics[topic].partitions) == 2)


async def test_a_bad_checksum_in_one_partition_loses_nothing_in_any(real_kafka):
    topic = real_kafka.topic(partitions=3)
    for partition in range(3):
        real_kafka.send(topic, numbered(0, 5), partition)
    segment = next((real_kafka.data / f"{topic}-1").glob("*.log"))
    good = segment.read_bytes()

    def overwrite(content):
        with segment.open("r+b") as file:
            file.write(content)

    overwrite(good[:-2] + b"??")
    async with reading(real_kafka, topic) as reader:
        await reader.troubled("Invalid CRC")
        await reader.during(time.sleep, 1)  # It meets the partitions in another order each time.
        overwrite(good)
        records = sorted((record[0], record[2]) for record in (await reader.drain()).records)
    assert records == [(partition, value) for partition in range(3) for value in numbered(0, 5)]


async def test_transaction_markers_take_offsets_and_are_no_fault_to_resume_from(real_kafka):
    topic = real_kafka.topic()
    transact(real_kafka, topic, [b"kept", b"aborted"])
    async with reading(real_kafka, topic) as first:
        await first.until(lambda: first.position.reaches({(topic, 0): 4}))
        assert (first.values, first.source.lag(first.position)) == ([b"kept"], 0)
    real_kafka.send(topic, [b"next"])
    assert (await read_all(real_kafka, topic, start=first.position)).values == [b"next"]


def test_a_control_batch_emptied_by_compaction_is_passed_over():
    builder = DefaultRecordBatchBuilder(2, 0, True, 7, 0, 0, 1024)
    batch = builder.build()
    batch[22] |= 0x20  # The control bit of the attributes.
    struct.pack_into(">I", batch, 17, calc_crc32c(bytes(batch[21:])))
    fetched = WholeBatches(None, MemoryRecords(bytes(batch)), [], 0, None, None, True, 1)
    assert (list(fetched), fetched.next_fetch_offset) == ([], 1)


@pytest.mark.parametrize(("size", "sign"), [(9, "another record at offset 4"), (2, "ends at")])
async def test_a_topic_recreated_since_the_checkpoint_stops_it(real_kafka, size, sign):
    topic, position = await read_first(real_kafka, numbered(0, 5))
    recreate(real_kafka, topic, numbered(0, size))
    with pytest.raises(SourceError, match=sign + REMEDIES):
        await read_all(real_kafka, topic, start=position)
    skipping = await read_all(real_kafka, topic, start=position, skip_gaps=True)
    assert skipping.values == numbered(0, size)
    assert [sign in gap for gap in skipping.position.gaps] == [True]


async def test_a_topic_recreated_while_it_runs_stops_it(real_kafka, monkeypatch):
    monkeypatch.setattr("streamrank_consumers.kafka.link._PAUSE_SECONDS", 60)  # Not for a pause.
    topic, position = await read_first(real_kafka, numbered(0, 5))
    async with reading(real_kafka, topic, start=position) as reader:
        await reader.drain()
        await asyncio.to_thread(delete, real_kafka, topic)
        await asyncio.sleep(0.3)
        real_kafka.send(real_kafka.topic(name=topic), numbered(10, 20))
        with pytest.raises(SourceError, match="recreated" + REMEDIES):
            await reader.drain(at_least=1)
    assert reader.values == []


async def test_a_topic_recreated_while_no_fetch_is_under_way_stops_it(real_kafka):
    topic, _ = await read_first(real_kafka, numbered(0, 5))
    async with reading(real_kafka, topic) as reader:
        await reader.drain()
        real_kafka.send(topic, [b"fetched ahead"])
        await asyncio.sleep(2.1)  # Nothing more is fetched until that is taken.
        await asyncio.to_thread(recreate, real_kafka, topic, numbered(10, 20))
        with pytest.raises(SourceError, match="recreated"):
            await reader.drain(at_least=7)
    assert reader.values == numbered(0, 5)


async def test_another_cluster_stops_it_and_skipping_counts_nothing_twice(real_kafka):
    topic, position = await read_first(real_kafka, [b"old"])
    elsewhere = replace(position, cluster="elsewhere")
    real_kafka.send(topic, [b"new"])
    with pytest.raises(SourceError, match="not elsewhere" + REMEDIES):
        await read_all(real_kafka, topic, start=elsewhere)
    skipping = await read_all(real_kafka, topic, start=elsewhere, skip_gaps=True)
    assert skipping.values == [b"new"]
    assert skipping.position.cluster == real_kafka.admin.list_topics().cluster_id


async def test_records_that_expire_unread_while_it_runs_stop_it(real_kafka):
    topic = real_kafka.topic()
    real_kafka.send(topic, [b"x" * 500_000] * 12)  # Far more than is fetched ahead.
    async with reading(real_kafka, topic) as reader:
        delete_before(real_kafka, topic, 11)
        with pytest.raises(SourceError, match=r"no longer holds offsets \d+ to 10" + REMEDIES):
            await reader.drain()


async def test_records_that_expire_unread_since_the_checkpoint_can_be_skipped(real_kafka):
    topic, position = await read_first(real_kafka, numbered(0, 5))
    real_kafka.send(topic, numbered(5, 10))
    delete_before(real_kafka, topic, 5)
    assert (await read_all(real_kafka, topic, start=position)).values == numbered(5, 10)

    delete_before(real_kafka, topic, 6)
    with pytest.raises(SourceError, match="no longer holds offsets 5 to 5" + REMEDIES):
        await read_all(real_kafka, topic, start=position)
    skipping = await read_all(real_kafka, topic, start=position, skip_gaps=True)
    assert skipping.values == numbered(6, 10)
    later = await read_all(real_kafka, topic, start=skipping.position)
    assert ["offsets 5 to 5" in gap for gap in later.position.gaps] == [True]


async def test_records_that_expire_unread_in_a_new_partition_stop_it(real_kafka):
    topic, position = await read_first(real_kafka, [b"old"])
    add_partition(real_kafka, topic)
    real_kafka.send(topic, numbered(0, 3), 1)
    delete_before(real_kafka, topic, 2, partition=1)
    with pytest.raises(SourceError, match="partition 1 no longer holds offsets 0 to 1"):
        await read_all(real_kafka, topic, start=position)


async def test_a_first_start_after_retention_says_from_when_history_runs(real_kafka, caplog):
    topic, producer = real_kafka.topic(), real_kafka.producer(**{"linger.ms": 1000})
    for number, value in enumerate(numbered(0, 10)):
        producer.produce(topic, value, timestamp=1000 + number)
    producer.flush()
    assert (await read_all(real_kafka, topic)).position.history_from is None
    delete_before(real_kafka, topic, 4)
    reader = await read_all(real_kafka, topic)
    assert reader.values == numbered(4, 10)
    assert (reader.position.history_from, reader.position.places[topic][0].first) == (1004, 4)
    assert "no longer holds offsets below 4" in caplog.text


async def test_a_misspelt_topic_is_not_created(real_kafka):
    with pytest.raises(SourceError, match="has no topic 'misspelt'"):
        await read_all(real_kafka, "misspelt")
    async with reading(real_kafka, "misspelt", start=Position()) as reader:
        await reader.troubled("has no topic 'misspelt'")
    async with write_topic(Connection(real_kafka.address), "misspelt") as sink:
        with pytest.raises(SourceError, match="has no topic 'misspelt'"):
            await sink.append([(b"key", b"value")])
    assert "misspelt" not in real_kafka.admin.list_topics().topics


async def test_a_deleted_topic_is_not_created_again(real_kafka):
    topic = real_kafka.topic()
    async with reading(real_kafka, topic) as reader:
        await reader.during(delete, real_kafka, topic)
        await reader.troubled("has no topic")
        await reader.during(time.sleep, 0.5)
    assert topic not in real_kafka.admin.list_topics().topics


async def test_new_partitions_are_read_and_old_ones_keep_their_place(real_kafka):
    topic = real_kafka.topic()
    real_kafka.send(topic, [b"old"])
    async with reading(real_kafka, topic) as reader:
        await reader.drain()
        add_partition(real_kafka, topic)
        real_kafka.send(topic, [b"new"], partition=1)
        assert (await reader.drain(at_least=2)).values == [b"old", b"new"]


async def test_a_dead_fetch_task_is_replaced(real_kafka):
    topic = real_kafka.topic()
    async with reading(real_kafka, topic) as reader:
        await reader.drain()
        tasks = asyncio.all_tasks()
        [fetching] = [task for task in tasks if "_fetch_requests_routine" in repr(task.get_coro())]
        fetching.cancel()
        await reader.troubled("stopped fetching")
        real_kafka.send(topic, [b"later"])
        assert (await reader.drain(at_least=1)).values == [b"later"]


async def test_an_idle_topic_yields_to_the_loop_and_is_no_trouble(real_kafka):
    async with reading(real_kafka, real_kafka.topic()) as reader:
        sleeping = asyncio.create_task(asyncio.sleep(1.5))
        await reader.until(lambda: sleeping.done() or reader.source.trouble())
    assert sleeping.done()
    assert 3 <= len(reader.batches) <= 15
    assert reader.batches[0].position == reader.position


async def test_a_slow_reader_is_not_taken_for_a_silent_broker(real_kafka):
    topic = real_kafka.topic()
    real_kafka.send(topic, [b"waiting"])
    async with reading(real_kafka, topic) as reader:
        await asyncio.sleep(5.3)
        assert reader.source.trouble() is None
        assert (await reader.drain()).values == [b"waiting"]


async def test_an_idle_partitions_long_poll_does_not_block_a_busy_one(real_kafka):
    topic = real_kafka.topic(partitions=2)
    real_kafka.send(topic, [b"x" * 900_000] * 8)  # One to a fetch.
    waits = []
    async with reading(real_kafka, topic) as reader:
        while len(reader.records) < 8:
            await asyncio.sleep(0.15)  # A slow fold.
            began = time.monotonic()
            await reader.until(lambda had=len(reader.records): len(reader.records) > had)  # noqa: B008
            waits.append(time.monotonic() - began)
    assert sum(waits) < 1  # With aiokafka's default wait it is over 1.5.


def aged(position, topic, hours):
    place = position.places[topic][0]
    place = replace(place, ended=place.ended - int(hours * 3_600_000))
    return replace(position, places={topic: {0: place}})


async def test_a_checkpoint_older_than_tombstones_last_is_a_gap(real_kafka):
    topic, position = await read_first(real_kafka, [b"vote"], b"key", config=COMPACTED)
    nothing_new = await read_all(real_kafka, topic, start=aged(position, topic, 2))
    assert nothing_new.position.places[topic][0].ended >= position.places[topic][0].ended

    real_kafka.send(topic, [None], key=b"key")
    assert (await read_all(real_kafka, topic, start=aged(position, topic, 0.9))).values == [None]
    old = aged(position, topic, 1.1)
    with pytest.raises(SourceError, match="tombstones from offset 1" + REMEDIES):
        await read_all(real_kafka, topic, start=old)
    skipping = await read_all(real_kafka, topic, start=old, skip_gaps=True)
    assert (skipping.values, len(skipping.position.gaps)) == ([None], 1)


async def test_an_old_checkpoint_of_a_topic_that_keeps_tombstones_is_no_gap(real_kafka):
    topic, position = await read_first(real_kafka, [b"old"])
    real_kafka.send(topic, [b"new"])
    assert (await read_all(real_kafka, topic, start=aged(position, topic, 999))).values == [b"new"]


async def test_a_last_record_that_compaction_removed_is_no_fault(real_kafka):
    eager = COMPACTED | {"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic, position = await read_first(real_kafka, [b"replaced"], b"key", config=eager)
    real_kafka.send(topic, [b"kept"], key=b"key")
    async with asyncio.timeout(45):
        while b"replaced" in (await read_all(real_kafka, topic)).values:
            real_kafka.send(topic, [b"filler"], key=b"other")
    assert (await read_all(real_kafka, topic, start=position)).values[0] == b"kept"
