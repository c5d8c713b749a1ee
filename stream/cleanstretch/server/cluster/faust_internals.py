"""All that the worker uses of Faust beyond its public interface: three methods that it overrides.

Faust has no setting for the assignor or the broker's wait, and none that turns its own fetching off.
"""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread


class _Daemon(WorkerThread):
    def __init__(self, *arguments: Any, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self.daemon = True  # A consumer that cannot reach Kafka must not keep the process from ending.


class ClientThread(driver.AIOKafkaConsumerThread):
    Worker = _Daemon
    consumer: "OwnClientConsumer"
    client: AIOKafkaConsumer
    connected = False

    async def on_start(self) -> None:
        await super().on_start()
        self.connected = True

    async def on_thread_stop(self) -> None:
        # While Kafka is away, aiokafka lets out the cancelling of its own fetch.
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        self.client = self.consumer.new_client()
        return self.client


class OwnClientConsumer(driver.Consumer):
    """Faust runs the client that `new_client` makes, on `thread`, and leaves the fetching to the subclass."""

    thread: ClientThread

    def new_client(self) -> AIOKafkaConsumer:
        raise NotImplementedError

    def _new_consumer_thread(self) -> ClientThread:
        self.thread = ClientThread(self, loop=self.loop, beacon=self.beacon)
        return self.thread

    async def _drain_messages(self, fetcher: object) -> None:
        """Faust would fetch here, for its streams."""
