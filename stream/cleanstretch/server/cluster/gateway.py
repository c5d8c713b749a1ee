"""The gateway's sink: OTLP requests become Kafka messages that each hold redacted events of a single trace."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor

from aiokafka import AIOKafkaProducer
from aiokafka.errors import MessageSizeTooLargeError

from cleanstretch.ingest.otlp.decode import Encoding, Signal, decode
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, OverloadedError, StorageError, TooLargeError
from cleanstretch.server.cluster.messages import Outgoing, messages_of
from cleanstretch.server.cluster.outage import RETRY_SECONDS, Outage
from cleanstretch.server.cluster.settings import KafkaSettings
from cleanstretch.server.cluster.topics import KAFKA_ERRORS, client_options, prepare_topics, unusable
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.receivers.sink import Accepted

_BATCH_BYTES = 512 << 10
_LINGER_MILLISECONDS = 5
_log = logging.getLogger("cleanstretch")


class Gateway:
    """A `Sink`. It answers once every in-sync replica has the whole request."""

    def __init__(self, kafka: KafkaSettings, metrics: ProcessMetrics) -> None:
        self._kafka = kafka
        self._metrics = metrics
        self._queued_bytes = 0
        self._producer: AIOKafkaProducer | None = None
        self._reader = ThreadPoolExecutor(1, "gateway")  # More threads would only share one core.
        self.context: LedgerContext | None = None
        """Has the policy and the key to redact with. Until it is set, requests are refused."""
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
        if self.context is None:
            raise StorageError("The ledger's policy is not known yet, so spans cannot be redacted.")
        if self._producer is None:
            raise StorageError("Kafka cannot be written now.")
        if self._queued_bytes and self._queued_bytes + len(body) > limits.QUEUED_BYTES:
            raise OverloadedError("Too many spans are waiting for Kafka.")
        self._queued_bytes += len(body)
        try:
            messages, accepted = await asyncio.wrap_future(
                self._reader.submit(_read, self.context, body, signal, encoding, time.monotonic())
            )
            async with asyncio.timeout(limits.ANSWER_SECONDS):
                await self._send(self._producer, messages, signal)
        except MessageSizeTooLargeError:
            raise TooLargeError("a record is larger than the Kafka topic's max.message.bytes") from None
        except KAFKA_ERRORS as error:
            self._metrics.storage_errors.inc()
            self.outage.begin(unusable(self._kafka, error))
            raise StorageError("Kafka cannot be written now.") from None
        finally:
            self._queued_bytes -= len(body)
        self._metrics.rejected_records.inc(accepted.rejected)
        return accepted

    async def _send(self, producer: AIOKafkaProducer, messages: list[Outgoing], signal: Signal) -> None:
        topic = self._kafka.spans_topic if signal == "traces" else self._kafka.logs_topic
        # The key and its murmur2 hash are those of the Collector's Kafka exporter too.
        deliveries = [await producer.send(topic, value, trace_id.encode()) for trace_id, value in messages]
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


def _read(
    context: LedgerContext, body: bytes, signal: Signal, encoding: Encoding, queued_at: float
) -> tuple[list[Outgoing], Accepted]:
    if time.monotonic() - queued_at > limits.QUEUED_SECONDS:
        raise OverloadedError("Spans are coming faster than this gateway can read them.")
    batch = decode(body, signal, encoding)
    try:
        messages = messages_of(batch, context.intake)
    except TooLargeError:
        raise
    except Exception as error:
        # Its message could quote a value that was not yet redacted.
        _log.error("Reading a request failed with %s. Please report this.", type(error).__name__)
        raise InputError("These spans could not be read.") from None
    return messages, Accepted(batch.rejected, batch.rejection)
