"""The Faust app that makes a worker a member of its consumer group.

Faust's streams keep their place by Kafka's committed offsets, and acknowledge what they skip during a
rebalance. Here the ledger alone knows the place, so the app's task reads whole fetches from its consumer,
at the offsets that the ledger gives, and no stream comes between.
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar, cast

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from faust.app import BootStrategy
from faust.auth import SASLCredentials, SSLCredentials
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.threads import WorkerThread

from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.cluster.settings import KafkaSettings
from cleanstretch.server.cluster.tasks import Work, cancel, within
from cleanstretch.server.cluster.topics import CLIENT_ID, KAFKA_ERRORS

T = TypeVar("T")
Offsets = dict[TopicPartition, int]

_MESSAGES_PER_FETCH = 500
_BROKER_WAIT_MILLISECONDS = 200
_CALL_SECONDS = 5
_REBALANCE_SECONDS = 60
_WATCH_SECONDS = 0.5
_LEAVE_SECONDS = 8


class Fetch(NamedTuple):
    messages: dict[TopicPartition, list[ConsumerRecord]]
    reached: Offsets
    """Where reading stands after them. Offsets that hold no message can put it past the last one."""


class _Daemon(WorkerThread):
    def __init__(self, *arguments: Any, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self.daemon = True  # A consumer that cannot reach Kafka must not keep the process from ending.


class _Thread(driver.AIOKafkaConsumerThread):
    Worker = _Daemon

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        """Faust has no setting for either. Its own assignor can leave a new worker with no partition."""
        consumer = super()._create_worker_consumer(transport)
        consumer._partition_assignment_strategy = [RangePartitionAssignor]
        consumer._fetch_max_wait_ms = _BROKER_WAIT_MILLISECONDS
        return consumer

    async def on_thread_stop(self) -> None:
        # While Kafka is away, aiokafka lets out the cancelling of its own fetch.
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()


class LedgerConsumer(driver.Consumer):
    """Its methods raise any of KAFKA_ERRORS, after which calling them again is safe."""

    def __init__(self, *arguments: Any, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self._delivered: Offsets = {}
        self._delivered_in = self.membership

    @property
    def membership(self) -> tuple[int, int | None]:
        """Changes with every rebalance."""
        return self.app.rebalancing_count, self.app.consumer_generation_id

    async def assigned(self) -> set[TopicPartition]:
        async def ask(consumer: AIOKafkaConsumer) -> set[TopicPartition]:
            return set(consumer.assignment())

        return await self._call(ask)

    async def read(self, offsets: Offsets, seconds: float) -> Fetch:
        """What follows these offsets. Call it even with none, or the worker is taken for stuck."""
        return await self._call(lambda consumer: self._read(consumer, offsets, seconds))

    async def ends(self) -> Offsets:
        async def ask(consumer: AIOKafkaConsumer) -> Offsets:
            return dict(await consumer.end_offsets(list(consumer.assignment())))

        return await self._call(ask)

    async def announce(self, offsets: Offsets) -> None:
        """Commits offsets, for the tools that watch a group's lag. They are never read back."""
        await self._call(lambda consumer: consumer.commit(offsets))

    async def require_welcome(self) -> None:
        """Raises what the group refused this worker with. Faust would wait in silence for its partitions."""

        async def ask(consumer: AIOKafkaConsumer) -> None:
            consumer._coordinator.check_errors()

        if self._thread._consumer and self._thread._consumer._coordinator:
            await self._call(ask)

    async def _read(self, consumer: AIOKafkaConsumer, offsets: Offsets, seconds: float) -> Fetch:
        membership = self.membership
        delivered = self._delivered if self._delivered_in == membership else {}
        self._delivered = {}  # Until this read has succeeded, the consumer could be anywhere.
        assigned = consumer.assignment()
        wanted = assigned & offsets.keys()
        consumer.pause(*(assigned - wanted))
        consumer.resume(*(consumer.paused() & wanted))
        for partition in wanted:
            if delivered.get(partition) != offsets[partition]:
                consumer.seek(partition, offsets[partition])
        messages = await consumer.getmany(timeout_ms=seconds * 1000)
        if self.membership != membership:
            return Fetch({}, {})
        reached = {partition: await consumer.position(partition) for partition in wanted}
        self._delivered_in = membership
        self._delivered = {partition: offsets[partition] for partition in wanted} | {
            partition: some[-1].offset + 1 for partition, some in messages.items()
        }
        return Fetch({partition: messages[partition] for partition in wanted & messages.keys()}, reached)

    async def _call(self, work: Callable[[AIOKafkaConsumer], Coroutine[Any, Any, T]]) -> T:
        """On the consumer's own thread, where heartbeats go on while the worker grades."""
        timed = within(_CALL_SECONDS, partial(work, self._thread._ensure_consumer()))
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(timed, self._thread.thread_loop))

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: object) -> None:
        """`read` does the fetching."""

    async def seek_to_committed(self) -> Mapping[TP, int]:
        return {}

    async def verify_all_partitions_active(self) -> None:
        """It would report streams that are idle, and there are none."""


class _Transport(driver.Transport):
    Consumer = LedgerConsumer


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    BootStrategy = _ConsumerOnly


async def run_app(
    kafka: KafkaSettings,
    group: str,
    session_timeout: float,
    work: Callable[[LedgerConsumer], Work],
) -> None:
    """Joins the group and does the work, until cancelled. Then it leaves, so that the others need not wait."""
    with TemporaryDirectory() as folder:  # Faust wants one, and leaves it empty.
        app = _new_app(kafka, group, session_timeout, folder)
        consumer = cast(LedgerConsumer, app.consumer)
        spans_and_logs = app.topic(*kafka.topics, acks=False)
        app.topics.add(spans_and_logs)

        @app.task  # type: ignore[untyped-decorator]
        async def grade() -> None:
            tasks.append(asyncio.create_task(work(consumer)))
            await tasks[-1]

        starting = asyncio.create_task(app.start())
        tasks: list[asyncio.Task[object]] = [starting]
        try:
            while not app.crashed:  # An embedded app tells nobody.
                await asyncio.sleep(_WATCH_SECONDS)
                if starting.done():
                    starting.result()
                else:
                    with suppress(TimeoutError):
                        await consumer.require_welcome()
        except KAFKA_ERRORS as error:
            raise CleanstretchError(
                f"{kafka.address} did not let this worker join {group}: {error}"
            ) from None
        finally:
            for task in tasks:  # before the consumer that they use
                await cancel(task)
            with suppress(TimeoutError):
                await asyncio.wait_for(app.stop(), _LEAVE_SECONDS)
        raise CleanstretchError(f"The consumer failed, and nothing is lost: {app.crash_reason!r}")


def _new_app(kafka: KafkaSettings, group: str, session_timeout: float, folder: str) -> faust.App:
    app = _App(
        group,
        broker=[f"kafka://{broker}" for broker in kafka.brokers],
        broker_client_id=CLIENT_ID,
        broker_credentials=_credentials(kafka),
        broker_session_timeout=session_timeout,
        broker_heartbeat_interval=min(session_timeout / 6, 2),
        broker_rebalance_timeout=max(session_timeout, _REBALANCE_SECONDS),
        broker_request_timeout=max(session_timeout, _REBALANCE_SECONDS) + _CALL_SECONDS,
        broker_max_poll_records=_MESSAGES_PER_FETCH,
        consumer_max_fetch_size=limits.KAFKA_MESSAGE_BYTES,
        consumer_auto_offset_reset="earliest",
        consumer_metadata_max_age_ms=10_000,
        datadir=folder,
        env={},  # or a BROKER_URL or WEB_PORT that is meant for another program would win over these
        loop=asyncio.get_running_loop(),
        stream_recovery_delay=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.finalize()
    app.transport = _Transport(app.conf.broker_consumer, app)
    return app


def _credentials(kafka: KafkaSettings) -> SASLCredentials | SSLCredentials | None:
    if login := kafka.login:
        return SASLCredentials(
            username=login.username,
            password=login.password,
            mechanism=login.mechanism.value,
            ssl_context=kafka.tls,
        )
    return SSLCredentials(kafka.tls) if kafka.tls else None
