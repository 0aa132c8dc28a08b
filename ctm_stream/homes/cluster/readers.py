"""Readers of a Kafka topic, alone or in a group."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from ctm_stream.errors import UnavailableError
from ctm_stream.homes.cluster.kafka_client import translated
from ctm_stream.pipeline.ports import Record

_REJOIN_SECONDS = 90.0


class KafkaReader:
    def __init__(self, consumer: AIOKafkaConsumer, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic

    async def poll(self, wait: float, most: int) -> Mapping[int, Sequence[Record]]:
        async with translated(wait + _REJOIN_SECONDS):
            batches = await self._consumer.getmany(timeout_ms=wait * 1000, max_records=most)
        return {place.partition: records for place, records in batches.items()}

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

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.assigned, self._left_at = frozenset(), self._left_at or time.monotonic()
        self.epoch += 1

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.assigned, self._left_at = frozenset(place.partition for place in assigned), None
        self._acknowledged = {}
        self.epoch += 1

    async def poll(self, wait: float, most: int) -> Mapping[int, Sequence[Record]]:
        # aiokafka can stay alive and never rejoin (its issue 1154); a new consumer does.
        if self._left_at and time.monotonic() - self._left_at > _REJOIN_SECONDS:
            raise UnavailableError("Kafka: could not rejoin the consumer group")
        return await super().poll(wait, most)

    async def acknowledge(self, offsets: Mapping[int, int]) -> None:
        if offsets and offsets != self._acknowledged:
            places = {TopicPartition(self._topic, p): offset for p, offset in offsets.items()}
            async with translated():
                # In a rebalance this fails, and the next owner acknowledges instead.
                with suppress(errors.CommitFailedError, errors.IllegalStateError):
                    await self._consumer.commit(places)
                    self._acknowledged = dict(offsets)
