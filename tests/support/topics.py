"""Read topics as the server does, and keep what came."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import msgspec
from confluent_kafka import TopicPartition

from streamrank_consumers.batch import Lines
from streamrank_consumers.kafka import Connection, read_topics
from streamrank_consumers.position import Position
from tests.support.programs import eventually


def numbered(start, stop):
    return [b"%d" % number for number in range(start, stop)]


def records_of(batch):
    """Return the (partition, place, value, time) of each record."""
    values = batch.records
    values = values.text.split(b"\n")[:-1] if isinstance(values, Lines) else values
    places = map(batch.where, range(len(values)))
    return list(zip(batch.partitions.tolist(), places, values, batch.times.tolist(), strict=True))


class Reader:
    """It takes batches only while one of its methods is awaited."""

    def __init__(self, source):
        self.source, self.records, self.batches, self.position = source, [], [], None

    @property
    def values(self):
        return [record[2] for record in self.records]

    async def until(self, done):
        async with asyncio.timeout(45), aclosing(self.source.batches()) as batches:
            async for batch in batches:
                self.batches.append(batch)
                self.records += records_of(batch)
                self.position = msgspec.json.decode(
                    msgspec.json.encode(batch.position), type=Position
                )
                if done():
                    break
        return self

    async def drain(self, at_least=0):
        def done():
            behind = self.source.trouble() or self.source.lag(self.position)
            return len(self.records) >= at_least and not behind

        return await self.until(done)

    async def troubled(self, words):
        return await self.until(lambda: words in (self.source.trouble() or ""))

    async def during(self, action, *arguments):
        """Keep reading while a thread does something."""
        doing = asyncio.create_task(asyncio.to_thread(action, *arguments))
        await self.until(doing.done)
        return doing.result()


@asynccontextmanager
async def reading(where, *topics, **options):
    connection = where if isinstance(where, Connection) else Connection(where.address)
    async with read_topics(connection, topics, **options) as source:
        yield Reader(source)


async def read_all(where, *topics, at_least=0, **options):
    async with reading(where, *topics, **options) as reader:
        return await reader.drain(at_least)


def delete_before(cluster, topic, offset, partition=0):
    [deleted] = cluster.admin.delete_records([TopicPartition(topic, partition, offset)]).values()
    deleted.result()


def delete(cluster, topic):
    cluster.admin.delete_topics([topic])[topic].result()
    eventually(lambda: topic not in cluster.admin.list_topics().topics)


def recreate(cluster, topic, values):
    delete(cluster, topic)
    cluster.topic(name=topic)
    cluster.send(topic, values)


def transact(cluster, topic, values, partitions=(0,)):
    """Send each value in a transaction of its own, which commits unless it is b"aborted"."""
    producer = cluster.producer(**{"transactional.id": topic})
    producer.init_transactions()
    producer.list_topics(topic)
    for value in values:
        producer.begin_transaction()
        for partition in partitions:
            producer.produce(topic, value, partition=partition)
        producer.flush()
        (producer.abort_transaction if value == b"aborted" else producer.commit_transaction)()
