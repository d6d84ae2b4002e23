"""All use of aiokafka's private names. Only the clients that are passed in are changed.

Building a `ConsumerRecord` for each message costs more than the rest of a vote's path. A record
batch is instead opened later, by aiokafka's own compiled iterator, so a fetch also stays
compressed until its turn.
"""

import asyncio
import random
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.conn import CloseReason
from aiokafka.consumer.fetcher import FetchResult, PartitionRecords
from aiokafka.errors import CorruptRecordException, KafkaConnectionError, KafkaError, for_code
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

_STOP_SECONDS = 2


class Client(AIOKafkaClient):  # type: ignore[misc]
    """The stock client has missing topics created, and gets over faults without a word."""

    may_create: bool
    may_call: Callable[[str], bool]
    """Tells whether to connect to a host that the cluster names."""
    cluster_id = ""
    fault: Exception | None = None
    """The first thing that went wrong. What is fetched after it may be from another log."""

    async def send(self, node_id: int, request: Any, **options: Any) -> Any:
        if not isinstance(request, FetchRequest):
            return await super().send(node_id, request, **options)
        try:
            reply = await super().send(node_id, request, **options)
        except KafkaError as error:
            self.fault = self.fault or error
            raise
        for topic, partitions in reply.topics:
            for number, code, *_ in partitions:
                if code:
                    self.fault = self.fault or for_code(code)(f"{topic} partition {number}")
        return reply

    def _on_connection_closed(self, conn: Any, reason: Any) -> None:
        if reason in (CloseReason.CONNECTION_BROKEN, CloseReason.CONNECTION_TIMEOUT):
            self.fault = self.fault or KafkaConnectionError("the connection broke")
        super()._on_connection_closed(conn, reason)

    async def _get_conn(self, node_id: int, **options: Any) -> Any:
        broker = self.cluster.broker_metadata(node_id)
        if broker and not self.may_call(broker.host):
            return None
        return await super()._get_conn(node_id, **options)

    async def _metadata_update(self, cluster: Any, topics: Iterable[str] | None) -> bool:
        request = MetadataRequest(None if topics is None else list(topics), self.may_create)
        brokers = list(self.cluster.brokers())
        random.shuffle(brokers)
        for broker in brokers:
            with suppress(KafkaError):
                reply = await self.send(broker.nodeId, request)
                if reply.brokers:
                    self.cluster_id = getattr(reply, "cluster_id", None) or ""
                    cluster.update_metadata(reply)
                    return True
        return False


def client_of(owner: Any) -> Client:
    """Return the client inside a consumer or a producer."""
    client: Client = owner.client if isinstance(owner, AIOKafkaProducer) else owner._client
    return client


def take_over(owner: Any, may_call: Callable[[str], bool], may_create: bool) -> None:
    """Give a consumer or a producer, before it starts, our kind of client."""
    client = client_of(owner)
    client.__class__ = Client
    client.may_call, client.may_create = may_call, may_create


async def halt(owner: Any) -> None:
    """Stop a consumer or a producer in good time, dropping whatever it has not sent.

    During an outage their own `stop()` hangs, or raises CancelledError half way.
    """
    client = client_of(owner)
    client.may_call = lambda host: False
    for conn in list(client._conns.values()):
        conn.close(CloseReason.SHUTDOWN)
    if isinstance(owner, AIOKafkaProducer):
        owner._closed = True
        steps = [owner._sender.close, client.close]
    else:
        steps = [owner.stop, client.close]
    await asyncio.shield(_finish(steps))


async def _finish(steps: list[Callable[[], Any]]) -> None:
    for step in steps:
        task = asyncio.ensure_future(step())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([task], timeout=_STOP_SECONDS / len(steps))
        task.cancel()


def is_fetching(consumer: AIOKafkaConsumer) -> bool:
    return not consumer._fetcher.error_future.done()


def has_unread(consumer: AIOKafkaConsumer, partition: Any) -> bool:
    """Tell whether a fetch waits to be taken. Until then, its partition is not asked again."""
    return partition in consumer._fetcher._records


def hand_out_batches(consumer: AIOKafkaConsumer) -> None:
    """Make `getmany()` of this started, unassigned consumer return lists of record batches.

    They have passed their CRC check and hold only committed data. The first may begin below
    the offset that was asked for.
    """
    consumer._fetcher._records = _Fetched()


class _Fetched(OrderedDict[Any, Any]):
    """The fetcher's unread results, by partition."""

    def __setitem__(self, partition: Any, result: Any) -> None:
        if isinstance(result, FetchResult):
            records = result._partition_records  # Nothing has read from it yet.
            records.__class__ = WholeBatches
            records._records_iterator = records._unpack_records()
        super().__setitem__(partition, result)


class WholeBatches(PartitionRecords):  # type: ignore[misc]
    next_fetch_offset: int

    def _unpack_records(self) -> Iterator[Any]:
        while self._records.has_next():
            batch = self._records.next_batch()
            if not batch.validate_crc():
                raise CorruptRecordException(f"Invalid CRC - {self._tp}")
            committed_data = True
            if batch.is_transactional or batch.is_control_batch:
                committed_data = self._is_committed_data(batch)
            self.next_fetch_offset = max(self.next_fetch_offset, batch.next_offset)
            if committed_data:
                yield batch

    def _is_committed_data(self, batch: Any) -> bool:
        self._consume_aborted_up_to(batch.base_offset)
        if not batch.is_control_batch:
            return batch.producer_id not in self._aborted_producers
        marker = next(iter(batch), None)  # Compaction can leave a control batch empty.
        if marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER:
            self._aborted_producers.discard(batch.producer_id)
        return False
