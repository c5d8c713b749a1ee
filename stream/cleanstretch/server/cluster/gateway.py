"""The gateway's sink: OTLP requests become Kafka messages that each hold a single trace."""

import asyncio

from aiokafka import AIOKafkaProducer
from aiokafka.errors import MessageSizeTooLargeError

from cleanstretch.ingest.otlp.decode import Encoding, Signal
from cleanstretch.ingest.otlp.split import SplitRequest, split_by_trace
from cleanstretch.model import limits
from cleanstretch.model.errors import OverloadedError, StorageError, TooLargeError
from cleanstretch.server.cluster.outage import RETRY_SECONDS, Outage
from cleanstretch.server.cluster.settings import KafkaSettings
from cleanstretch.server.cluster.topics import KAFKA_ERRORS, client_options, prepare_topics, unusable
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.receivers.sink import Accepted

_USUAL_MESSAGE_BYTES = 900_000
"""Under a broker's default limit, which only a single larger record makes a message pass."""
_FRAMING_BYTES = 4096
_BATCH_BYTES = 512 << 10
_LINGER_MILLISECONDS = 5


class Gateway:
    """A `Sink`. It answers once every in-sync replica has the whole request."""

    def __init__(self, kafka: KafkaSettings, metrics: ProcessMetrics) -> None:
        self._kafka = kafka
        self._metrics = metrics
        self._queued_bytes = 0
        self._producer: AIOKafkaProducer | None = None
        self.outage = Outage("Kafka")
        metrics.queued_bytes.set_function(lambda: self._queued_bytes)

    async def run(self) -> None:
        """Until cancelled. It keeps asking Kafka, since a gateway that is not ready gets no requests to try."""
        producer = self._producer = await self.outage.retry_until_up(self._connect)
        try:
            while True:
                await asyncio.sleep(2 * RETRY_SECONDS)
                if await producer.client.force_metadata_update():
                    self.outage.end()
                else:
                    self.outage.begin(f"{self._kafka.address} does not answer.")
        finally:
            await producer.stop()

    async def accept(self, body: bytes, signal: Signal, encoding: Encoding) -> Accepted:
        if self._producer is None:
            raise StorageError("Kafka cannot be written now.")
        if self._queued_bytes and self._queued_bytes + len(body) > limits.QUEUED_BYTES:
            raise OverloadedError("Too many spans are waiting for Kafka.")
        self._queued_bytes += len(body)
        try:
            split = await asyncio.to_thread(_split, body, signal, encoding)
            async with asyncio.timeout(limits.ANSWER_SECONDS):
                await self._send(self._producer, split, signal)
        except MessageSizeTooLargeError:
            raise TooLargeError("a record is larger than the Kafka topic's max.message.bytes") from None
        except KAFKA_ERRORS as error:
            self._metrics.storage_errors.inc()
            self.outage.begin(unusable(self._kafka, error))
            raise StorageError("Kafka cannot be written now.") from None
        finally:
            self._queued_bytes -= len(body)
        self._metrics.rejected_records.inc(split.rejected)
        return Accepted(split.rejected, split.rejection)

    async def _send(self, producer: AIOKafkaProducer, split: SplitRequest, signal: Signal) -> None:
        topic = self._kafka.spans_topic if signal == "traces" else self._kafka.logs_topic
        # The key and its murmur2 hash are the Collector's too. A log record outside any trace has no use.
        deliveries = [
            await producer.send(topic, piece, trace_id.encode())
            for trace_id, piece in split.pieces
            if trace_id
        ]
        for outcome in await asyncio.gather(*deliveries, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def _connect(self) -> AIOKafkaProducer:
        await prepare_topics(self._kafka)
        # Not idempotent: such a producer never gives a message up, and a span sent twice counts once anyway.
        producer = AIOKafkaProducer(
            bootstrap_servers=list(self._kafka.brokers),
            acks="all",
            compression_type="zstd",
            linger_ms=_LINGER_MILLISECONDS,
            max_batch_size=_BATCH_BYTES,
            max_request_size=limits.KAFKA_MESSAGE_BYTES,
            request_timeout_ms=limits.ANSWER_SECONDS * 1000,
            **client_options(self._kafka),
        )
        try:
            await producer.start()
        except KAFKA_ERRORS as error:
            await producer.stop()
            raise unusable(self._kafka, error) from None
        return producer


def _split(body: bytes, signal: Signal, encoding: Encoding) -> SplitRequest:
    split = split_by_trace(body, signal, encoding, _USUAL_MESSAGE_BYTES)
    if split.rejected:
        return split_by_trace(body, signal, encoding, limits.KAFKA_MESSAGE_BYTES - _FRAMING_BYTES)
    return split
