"""The log, in Kafka. A client that has failed is thrown away: aiokafka's may never recover."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatch

from ctm_stream.backends.kafka.client import KafkaAccess, administering, shut, translated
from ctm_stream.backends.kafka.compaction import NO_RECORD, quiet_partitions, segment_seconds
from ctm_stream.backends.kafka.readers import KafkaMember, KafkaReader
from ctm_stream.errors import UnavailableError
from ctm_stream.ports import Parcel, Span, Topic

_BATCH_BYTES = 900_000
"""Under the brokers' default limit of 1 MB."""
_METADATA_MS = 5000
_EXPIRY_SECONDS = 15.0
_SESSION_MS = 10_000
"""How long the partitions of a scorer that has died stay with it."""


class _Shared:
    """A client that is started on first use, and replaced after it fails."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._client: Any = None
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Any]:
        client: Any = None
        try:
            async with translated():
                async with self._starting:
                    if self._client is None:
                        client = self._make()
                        await client.start()
                        self._client = client
                client = self._client
                yield client
        except BaseException as error:
            if isinstance(error, UnavailableError) and client is self._client:
                self._client = None
            if client is not None and client is not self._client:
                await shut(client)
            raise

    async def close(self) -> None:
        if self._client is not None:
            await shut(self._client)


class KafkaLog:
    def __init__(self, access: KafkaAccess, prefix: str) -> None:
        self._options = access.options()
        self._prefix = prefix
        self._producer = _Shared(
            lambda: AIOKafkaProducer(
                **self._options,
                enable_idempotence=True,
                metadata_max_age_ms=_METADATA_MS,
            )
        )
        self._offsets = _Shared(self._consumer)

    def _consumer(self, **options: Any) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            **self._options,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            metadata_max_age_ms=_METADATA_MS,
            **options,
        )

    def _name(self, topic: Topic) -> str:
        return f"{self._prefix}.{topic}"

    async def append(self, parcels: Sequence[Parcel]) -> None:
        async with self._producer.use() as producer:
            deliveries = []
            for parcel in parcels:
                for batch in _batches(parcel):
                    sending = producer.send_batch(
                        batch, self._name(parcel.topic), partition=parcel.partition
                    )
                    deliveries.append(await sending)
            await asyncio.gather(*deliveries)

    async def spans(self, topic: Topic) -> dict[int, Span]:
        name = self._name(topic)
        async with self._producer.use() as producer:
            places = [TopicPartition(name, p) for p in sorted(await producer.partitions_for(name))]
        async with self._offsets.use() as consumer:
            starts, ends = await asyncio.gather(
                consumer.beginning_offsets(places), consumer.end_offsets(places)
            )
        return {place.partition: Span(starts[place], ends[place]) for place in places}

    async def acknowledged(self, topic: Topic, group: str) -> dict[int, int]:
        places = [TopicPartition(self._name(topic), p) for p in await self.spans(topic)]
        consumer = self._consumer(group_id=f"{self._prefix}.{group}")
        async with self._started(consumer), translated():
            return {place.partition: await consumer.committed(place) or 0 for place in places}

    async def scrub(self, control_read: int = 0) -> None:
        """The brokers' own compaction does that, within `max.compaction.lag.ms`."""

    async def expire(self) -> float:
        """Retention needs no help. Compaction needs a record now and then, which a tombstone is."""
        async with administering(self._options) as admin:
            periods = {
                topic: await segment_seconds(admin, self._name(topic))
                for topic in (Topic.SCORES, Topic.CONTROL, Topic.SNAPSHOTS, Topic.AUDIT)
            }
        for topic, seconds in periods.items():
            # An empty partition of the ledger must stay so: it tells that no state has been lost.
            used = [partition for partition, span in (await self.spans(topic)).items() if span.end]
            async with self._offsets.use() as consumer:
                quiet = await quiet_partitions(consumer, self._name(topic), used, seconds)
            await self.append([Parcel(topic, p, [NO_RECORD], [None]) for p in quiet])
        return max(1.0, min(_EXPIRY_SECONDS, *periods.values()))

    @asynccontextmanager
    async def _started(self, consumer: AIOKafkaConsumer) -> AsyncIterator[None]:
        try:
            async with translated(30):
                await consumer.start()
            yield
        finally:
            await shut(consumer)

    @asynccontextmanager
    async def read(self, topic: Topic, starts: Mapping[int, int]) -> AsyncIterator[KafkaReader]:
        consumer, name = self._consumer(), self._name(topic)
        reader = KafkaReader(consumer, name)
        async with self._started(consumer):
            consumer.assign([TopicPartition(name, partition) for partition in starts])
            for partition, offset in starts.items():
                reader.seek(partition, offset)
            yield reader

    @asynccontextmanager
    async def join(self, topic: Topic, group: str) -> AsyncIterator[KafkaMember]:
        consumer = self._consumer(
            group_id=f"{self._prefix}.{group}",
            session_timeout_ms=_SESSION_MS,
            heartbeat_interval_ms=1000,
        )
        member = KafkaMember(consumer, self._name(topic))
        consumer.subscribe([self._name(topic)], listener=member)
        async with self._started(consumer):
            yield member

    async def aclose(self) -> None:
        await asyncio.gather(self._producer.close(), self._offsets.close())


def _batches(parcel: Parcel) -> list[Any]:
    """The ledger is kept for good, and its entries are much alike, so it alone is compressed."""
    codec = (
        DefaultRecordBatch.CODEC_ZSTD
        if parcel.topic == Topic.SCORES
        else DefaultRecordBatch.CODEC_NONE
    )
    batches, now = [BatchBuilder(_BATCH_BYTES, codec)], int(time.time() * 1000)
    append = batches[-1].append
    for key, value in zip(parcel.keys, parcel.values, strict=True):
        while append(timestamp=now, key=key, value=value) is None:
            batches.append(BatchBuilder(_BATCH_BYTES, codec))
            append = batches[-1].append
    return batches if parcel.keys else []
