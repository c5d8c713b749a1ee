"""A worker's loop: it claims the partitions that Kafka gives it, and feeds each one's shard."""

import asyncio
import logging
import os
import socket
import time
from contextlib import suppress
from math import inf

from aiokafka import TopicPartition

from cleanstretch.grading.engine import Timing
from cleanstretch.ingest.otlp.decode import Signal
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables.leases import FencedError
from cleanstretch.model.errors import StorageError
from cleanstretch.server.cluster.backlog import Backlog
from cleanstretch.server.cluster.consumer import Fetch, LedgerConsumer, Offsets
from cleanstretch.server.cluster.gaps import Extent
from cleanstretch.server.cluster.outage import RETRY_SECONDS, Outage
from cleanstretch.server.cluster.settings import KafkaSettings
from cleanstretch.server.cluster.shard import Shard
from cleanstretch.server.cluster.tasks import cancel
from cleanstretch.server.cluster.topics import KAFKA_ERRORS, unusable
from cleanstretch.server.metrics.process import ProcessMetrics

_LONGEST_READ_SECONDS = 0.25
_SHORTEST_TURN_SECONDS = 0.02
"""The shortest time between two fetches, so that messages which come within it share a commit."""
_WATCH_SECONDS = 1.0
_VERIFY_SECONDS = 1.0
_STALL_SECONDS = 5.0
"""A worker that has not read for so long may have missed a topic being created again."""
_FENCED_SECONDS = 5.0
"""How long a fenced worker waits: long enough to hear of the rebalance, so that it does not take the partition
back.
"""
_log = logging.getLogger("cleanstretch")


class Worker:
    def __init__(
        self,
        context: LedgerContext,
        kafka: KafkaSettings,
        timing: Timing,
        metrics: ProcessMetrics,
        outage: Outage,
    ) -> None:
        """`outage` is Kafka's."""
        self._context = context
        self._kafka = kafka
        self._timing = timing
        self._metrics = metrics
        self._kafka_outage = outage
        self._ledger_outage = Outage("The ledger")
        self._ledger_outage.reason = "Kafka has not given this worker its partitions yet."
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._lag = metrics.gauge(catalog.CONSUMER_LAG)
        self._assigned: set[TopicPartition] = set()
        self._shards: dict[int, Shard] = {}
        self._backlogs: dict[int, Backlog] = {}
        self._claim_at: dict[int, float] = {}
        self._reached: Offsets = {}
        self._verify_at = 0.0
        self._surveyed: set[TopicPartition] = set()
        """The partitions that Kafka is known to continue from the ledger's offsets.

        A shard waits for both of its own.
        """
        self._membership: object = None
        self._read_at = -inf

    def problem(self) -> str | None:
        return self._kafka_outage.reason or self._ledger_outage.reason

    async def run(self, consumer: LedgerConsumer) -> None:
        """Until cancelled, which is safe at any point."""
        watcher = asyncio.create_task(self._watch(consumer))
        try:
            while not watcher.done():
                began = time.monotonic()
                fetch, extents = await self._read(consumer)
                await asyncio.to_thread(self._turn, fetch, extents)
                self._note_progress(fetch)
                await asyncio.sleep(began + _SHORTEST_TURN_SECONDS - time.monotonic())
            watcher.result()
        finally:
            await cancel(watcher)

    async def _read(self, consumer: LedgerConsumer) -> tuple[Fetch, dict[TopicPartition, Extent]]:
        try:
            self._accept(await consumer.assigned())
            self._doubt_if_interrupted(consumer)
            places = {
                each: (shard.offset(each.topic), shard.last_read(each.topic))
                for each in self._assigned - self._surveyed
                if (shard := self._shards.get(each.partition))
            }
            if places:
                extents = await consumer.survey(places)
                self._read_at = time.monotonic()
                return Fetch({}, {}), extents
            due = min((shard.next_due for shard in self._shards.values()), default=inf)
            seconds = min(max(due - time.monotonic(), 0), _LONGEST_READ_SECONDS)
            fetch = await consumer.read(self._offsets(), seconds)
            self._surveyed -= fetch.broken
            if not self._doubt_if_interrupted(consumer):
                return fetch, {}
        except TimeoutError:
            pass  # A rebalance is under way. If Kafka is away, the watcher says so.
        except KAFKA_ERRORS as error:
            self._kafka_outage.begin(unusable(self._kafka, error))
            await asyncio.sleep(RETRY_SECONDS)
        self._doubt_if_interrupted(consumer)
        return Fetch({}, {}), {}

    def _doubt_if_interrupted(self, consumer: LedgerConsumer) -> bool:
        now = time.monotonic()
        if interrupted := consumer.membership != self._membership or now - self._read_at > _STALL_SECONDS:
            self._surveyed.clear()
        self._membership, self._read_at = consumer.membership, now
        return interrupted

    def _accept(self, assigned: set[TopicPartition]) -> None:
        if assigned == self._assigned:
            return
        self._surveyed.clear()
        for lost in self._assigned - assigned:
            self._reached.pop(lost, None)
            with suppress(KeyError):
                self._lag.remove(lost.topic, str(lost.partition))
        self._assigned = assigned
        # The spans decide, so that a partition has one owner even while the topics differ in size.
        numbers = sorted(each.partition for each in assigned if each.topic == self._kafka.spans_topic)
        self._claim_at = dict.fromkeys(numbers, -inf)
        self._shards = {number: self._shards[number] for number in numbers if number in self._shards}
        self._backlogs = {number: self._backlogs[number] for number in self._shards}
        _log.info("This worker has the partitions: %s.", ", ".join(map(str, numbers)) or "none")

    def _offsets(self) -> Offsets:
        shards = dict(self._shards)
        return {
            each: shard.offset(each.topic)
            for each in self._assigned
            if (shard := shards.get(each.partition)) and not shard.full
        }

    def _turn(self, fetch: Fetch, extents: dict[TopicPartition, Extent]) -> None:
        """Blocks. A shard that fails is dropped, and its messages are read again once it is claimed anew."""
        if verifying := time.monotonic() >= self._verify_at:
            self._verify_at = time.monotonic() + _VERIFY_SECONDS
        if extents:
            self._verify_at = 0  # so that the other shards hear of what they show, before they read on
        for number in self._claim_at:
            try:
                if shard := self._shards.get(number):
                    if verifying:
                        shard.store.verify()
                    for each in self._topics_of(number) & extents.keys():
                        shard.resume(each.topic, extents[each], time.monotonic())
                        self._surveyed.add(each)
                    if verifying:
                        shard.heed_replaced_topics(time.monotonic())
                    self._feed(number, shard, fetch)
                elif time.monotonic() >= self._claim_at[number]:
                    self._claim(number)
            except FencedError:
                _log.warning(
                    "Partition %d has another owner, or the store lost writes. Letting go of it.", number
                )
                self._drop(number, _FENCED_SECONDS)
            except StorageError as error:
                self._metrics.storage_errors.inc()
                self._ledger_outage.begin(error)
                for each in self._claim_at:
                    self._drop(each, RETRY_SECONDS)
                return
        if len(self._shards) == len(self._claim_at):
            self._ledger_outage.end()

    def _claim(self, number: int) -> None:
        now, share = time.monotonic(), 1 / len(self._claim_at)
        shard = Shard(self._context, number, self._name, self._timing, self._metrics, now, share)
        self._backlogs[number] = Backlog(self._timing.idle_timeout)
        self._shards[number] = shard
        self._surveyed -= self._topics_of(number)

    def _topics_of(self, number: int) -> set[TopicPartition]:
        return {TopicPartition(topic, number) for topic in self._kafka.topics} & self._assigned

    def _drop(self, number: int, seconds: float) -> None:
        self._shards.pop(number, None)
        self._claim_at[number] = time.monotonic() + seconds

    def _feed(self, number: int, shard: Shard, fetch: Fetch) -> None:
        for topic in self._kafka.topics:
            if messages := fetch.messages.get(TopicPartition(topic, number)):
                signal: Signal = "traces" if topic == self._kafka.spans_topic else "logs"
                shard.take(topic, signal, messages, time.monotonic())
        if not self._topics_of(number) <= self._surveyed:
            return  # No run may close while a gap could be hiding some of it.
        now, backlog = time.monotonic(), self._backlogs[number]
        if backlog.lagging(now):
            shard.expect_stragglers(now)
        # A full shard reads nothing, so only idleness can make room in it.
        shard.advance(now, behind=backlog.behind(now) and not shard.full)

    def _note_progress(self, fetch: Fetch) -> None:
        self._reached |= {
            each: offset for each, offset in fetch.reached.items() if each.partition in self._shards
        }
        for number in self._shards:
            self._backlogs[number].reached(self._of_partition(self._reached, number))

    async def _watch(self, consumer: LedgerConsumer) -> None:
        """Measures the lag apart from the reading, so that it grows while the store is down."""
        announced: Offsets = {}
        while True:
            asked_at = time.monotonic()
            try:
                ends = await consumer.ends()
            except KAFKA_ERRORS as error:
                self._kafka_outage.begin(unusable(self._kafka, error))
            else:
                self._kafka_outage.end()
                self._note_ends(ends, asked_at)
                if (offsets := dict(self._reached)) and offsets != announced:
                    with suppress(*KAFKA_ERRORS):
                        await consumer.announce(offsets)
                        announced = offsets
            await asyncio.sleep(_WATCH_SECONDS)

    def _note_ends(self, ends: Offsets, asked_at: float) -> None:
        for each in ends.keys() & self._reached.keys():
            self._lag.labels(each.topic, str(each.partition)).set(max(ends[each] - self._reached[each], 0))
        for number, backlog in list(self._backlogs.items()):
            if of_partition := self._of_partition(ends, number):
                backlog.saw_ends(of_partition, asked_at)

    def _of_partition(self, offsets: Offsets, number: int) -> dict[str, int]:
        named = (TopicPartition(topic, number) for topic in self._kafka.topics)
        return {each.topic: offsets[each] for each in named if each in offsets}
