"""The Faust app that makes a worker a member of its consumer group.

Faust's streams keep their place by Kafka's committed offsets, and acknowledge what they skip during a
rebalance. Here the ledger alone knows the place, so the app's task reads whole fetches from its consumer,
at the offsets that the ledger gives, and no stream comes between.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import cast

import faust
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver

from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.cluster.consumer import LedgerConsumer
from cleanstretch.server.cluster.settings import KafkaSettings
from cleanstretch.server.cluster.tasks import Work, cancel
from cleanstretch.server.cluster.topics import KAFKA_ERRORS

_WATCH_SECONDS = 0.5
_LEAVE_SECONDS = 8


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
    with TemporaryDirectory() as folder:  # Faust requires a data folder, and leaves it empty.
        app = _new_app(kafka, group, session_timeout, folder)
        consumer = cast(LedgerConsumer, app.consumer)
        consumer.kafka = kafka
        spans_and_logs = app.topic(*kafka.topics, acks=False)
        app.topics.add(spans_and_logs)

        @app.task  # type: ignore[untyped-decorator]
        async def grade() -> None:
            tasks.append(asyncio.create_task(work(consumer)))
            await tasks[-1]

        starting = asyncio.create_task(app.start())
        tasks: list[asyncio.Task[object]] = [starting]
        try:
            while not app.crashed:  # An embedded Faust app does not report its own crash.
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
        broker_session_timeout=session_timeout,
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
