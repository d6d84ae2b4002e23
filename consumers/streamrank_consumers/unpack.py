"""Make one aiokafka consumer hand out whole record batches. All use of its private names is here.

Building a `ConsumerRecord` for each message costs more than the rest of a vote's path. A record
batch is instead opened later, by aiokafka's own compiled iterator, so a fetch also stays
compressed until its turn.
"""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import FetchResult, PartitionRecords
from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord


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
