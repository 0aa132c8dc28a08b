"""Readers of a Kafka topic, alone or in a group."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from ctm_stream.backends.kafka.client import translated
from ctm_stream.errors import UnavailableError
from ctm_stream.ports import LogRecord

_REJOIN_SECONDS = 90.0
_STALL_SECONDS = 10.0
_TIMESTAMP = attrgetter("timestamp")


class KafkaReader:
    def __init__(self, consumer: AIOKafkaConsumer, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic
        self._check_at = time.monotonic() + _STALL_SECONDS
        self._behind: set[tuple[TopicPartition, int]] = set()

    async def poll(self, wait: float, most: int) -> Mapping[int, Sequence[LogRecord]]:
        async with translated(wait + _REJOIN_SECONDS):
            batches = await self._consumer.getmany(timeout_ms=wait * 1000, max_records=most)
        if time.monotonic() > self._check_at and sum(map(len, batches.values())) < most:
            await self._check_progress()
        return {place.partition: records for place, records in batches.items()}

    async def _check_progress(self) -> None:
        """A consumer that is stuck, or whose brokers are gone, looks like one with nothing new."""
        behind = set()
        async with translated():
            with suppress(errors.IllegalStateError):  # A partition has just been taken away.
                ends = await self._consumer.end_offsets([*self._consumer.assignment()])
                positions = [(place, await self._consumer.position(place)) for place in ends]
                behind = {(place, at) for place, at in positions if at < ends[place]}
        if stuck := behind & self._behind:
            raise UnavailableError(f"Kafka: nothing more comes from {min(stuck)[0]}")
        self._check_at, self._behind = time.monotonic() + _STALL_SECONDS, behind

    async def position(self, partition: int) -> int:
        async with translated():
            return int(await self._consumer.position(TopicPartition(self._topic, partition)))

    def seek(self, partition: int, offset: int) -> None:
        # A partition that has just been taken away needs no position.
        with suppress(errors.IllegalStateError):
            self._consumer.seek(TopicPartition(self._topic, partition), offset)


class KafkaMember(KafkaReader, ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: AIOKafkaConsumer, topic: str) -> None:
        super().__init__(consumer, topic)
        self.assigned: frozenset[int] = frozenset()
        self.epoch = 0
        self._left_at: float | None = time.monotonic()
        self._acknowledged: Mapping[int, int] = {}
        self._held: dict[int, Sequence[LogRecord]] = {}
        """The end of a full poll, whose companions may come in the next."""

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.assigned, self._left_at = frozenset(), self._left_at or time.monotonic()
        self._held = {}
        self.epoch += 1

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.assigned, self._left_at = frozenset(place.partition for place in assigned), None
        self._acknowledged = {}
        self.epoch += 1

    async def poll(self, wait: float, most: int) -> Mapping[int, Sequence[LogRecord]]:
        # aiokafka can stay alive and never rejoin (its issue 1154); a new consumer does.
        if self._left_at and time.monotonic() - self._left_at > _REJOIN_SECONDS:
            raise UnavailableError("Kafka: could not rejoin the consumer group")
        polled = await super().poll(0 if self._held else wait, most)
        batches, self._held = self._held, {}
        for partition, records in polled.items():
            batches[partition] = (
                [*batches[partition], *records] if partition in batches else records
            )
        if polled and sum(map(len, polled.values())) >= most:
            # aiokafka empties one partition's buffer after another, so only the last was cut short.
            records = batches.pop(last := [*polled][-1])
            cut = bisect_left(records, records[-1].timestamp, key=_TIMESTAMP)
            self._held[last] = records[cut:]
            if cut:
                batches[last] = records[:cut]
        return batches

    async def position(self, partition: int) -> int:
        if held := self._held.get(partition):
            return held[0].offset
        async with translated():
            # A partition that has just been taken away has none. The epoch tells of that.
            with suppress(errors.IllegalStateError):
                return int(await self._consumer.position(TopicPartition(self._topic, partition)))
        return 0

    def seek(self, partition: int, offset: int) -> None:
        self._held.pop(partition, None)
        super().seek(partition, offset)

    async def acknowledge(self, offsets: Mapping[int, int]) -> None:
        if offsets and offsets != self._acknowledged:
            places = {TopicPartition(self._topic, p): offset for p, offset in offsets.items()}
            async with translated():
                # In a rebalance this fails, and the next owner acknowledges instead.
                with suppress(errors.CommitFailedError, errors.IllegalStateError):
                    await self._consumer.commit(places)
                    self._acknowledged = dict(offsets)
