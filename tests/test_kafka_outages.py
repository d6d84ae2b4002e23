"""A broker that stops, dies or freezes."""

import asyncio
import time

import pytest

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka import Connection, write_topic
from streamrank_consumers.position import Place, Position
from tests.support.broker import free_ports, real_broker
from tests.support.topics import numbered, read_all, reading


@pytest.fixture(scope="module")
def own_broker(needs_java, tmp_path_factory):
    with real_broker(tmp_path_factory.mktemp("outages")) as broker:
        yield broker


@pytest.fixture
def broker(own_broker):
    if own_broker.process.poll() is not None:
        own_broker.start()
    return own_broker


async def test_with_no_broker_a_first_start_fails_and_a_restored_one_waits():
    nowhere = Connection(f"127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(SourceError, match=f"cannot reach Kafka at {nowhere.servers}"):
        await read_all(nowhere, "votes")
    start = Position({"votes": {0: Place(5)}})
    async with reading(nowhere, "votes", start=start) as reader:
        assert reader.source.trouble()
        await reader.troubled("cannot reach")
        await reader.until(lambda: len(reader.batches) > 3)
        assert (reader.position, reader.source.lag(start)) == (start, 0)


async def test_a_frozen_broker_is_reported_and_outlasted(broker):
    topic = broker.topic()
    connection = Connection(broker.address)
    async with reading(broker, topic) as reader, write_topic(connection, topic) as sink:
        await sink.append([(b"key", b"before")])
        position = (await reader.drain(at_least=1)).position
        with broker.frozen():
            async with asyncio.timeout(3), reading(broker, topic, start=position) as restored:
                await restored.until(lambda: len(restored.batches) > 2)
                assert "connecting" in restored.source.trouble()
            appending = asyncio.create_task(sink.append([(b"key", b"in doubt")]))
            await reader.troubled("silent")
            with pytest.raises(SourceError, match="no answer in time"):
                await asyncio.wait_for(appending, 8)
        await reader.during(time.sleep, 1)
        offsets = await sink.append([(b"key", b"after")])
        await reader.until(lambda: reader.position.reaches(offsets))
        assert reader.source.trouble() is None
    assert reader.values in ([b"before", b"after"], [b"before", b"in doubt", b"after"])


async def test_a_stopped_broker_is_reported_and_outlasted(broker):
    topic = broker.topic()
    connection = Connection(broker.address)
    async with reading(broker, topic) as reader, write_topic(connection, topic) as sink:
        await sink.append([(b"key", b"before")])
        await reader.drain(at_least=1)
        await reader.during(broker.stop)
        await reader.troubled("cannot reach")
        async with write_topic(connection, topic) as other:
            with pytest.raises(SourceError, match="cannot reach"):
                await other.append([(b"key", b"refused")])
            await reader.during(broker.start)
            await other.append([(b"key", b"between")])
        await sink.append([(b"key", b"after")])
        assert (await reader.drain(at_least=3)).values == [b"before", b"between", b"after"]


async def test_a_killed_broker_whose_log_was_cut_and_regrew_stops_it(broker):
    topic, whole = broker.topic(), broker.topic()
    broker.send(topic, numbered(0, 5))
    segment = next((broker.data / f"{topic}-0").glob("*.log"))
    synced = segment.read_bytes()
    broker.send(topic, numbered(5, 10))
    async with reading(broker, topic) as reader, reading(broker, whole) as unharmed:
        await reader.drain()
        broker.kill()
        await unharmed.troubled("cannot reach")
        segment.write_bytes(synced)  # As after a power cut.
        await asyncio.to_thread(broker.start)
        broker.send(topic, numbered(20, 30))
        broker.send(whole, [b"after"])
        with pytest.raises(SourceError, match="another record at offset 9"):
            await reader.drain(at_least=11)
        assert (await unharmed.drain(at_least=1)).values == [b"after"]
    assert reader.values == numbered(0, 10)
    skipping = await read_all(broker, topic, start=reader.position, skip_gaps=True)
    assert skipping.values == numbered(20, 30)


async def test_stopping_in_an_outage_is_quick_and_leaves_no_task(broker):
    topic, before = broker.topic(), asyncio.all_tasks()
    connection = Connection(broker.address)
    async with reading(broker, topic) as reader, write_topic(connection, topic) as sink:
        await sink.append([(b"key", b"sent")])
        await reader.drain(at_least=1)
        broker.kill()
        appending = asyncio.create_task(sink.append([(b"key", b"unsent")]))
        await asyncio.sleep(0.5)
        began = time.monotonic()
    assert time.monotonic() - began < 5
    with pytest.raises(SourceError, match="stopped writing"):
        await appending
    await asyncio.sleep(0.3)
    assert asyncio.all_tasks() == before
