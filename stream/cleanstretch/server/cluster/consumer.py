"""Reads Kafka at the offsets that the ledger gives, and says where Kafka no longer has them."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from faust.types import TP

from cleanstretch.ledger.tables.leases import LastRead
from cleanstretch.model import limits
from cleanstretch.server.cluster.faust_internals import OwnClientConsumer
from cleanstretch.server.cluster.gaps import Extent, mark_of
from cleanstretch.server.cluster.settings import KafkaSettings
from cleanstretch.server.cluster.tasks import within
from cleanstretch.server.cluster.topics import client_options

T = TypeVar("T")
Offsets = dict[TopicPartition, int]
Places = dict[TopicPartition, tuple[int, LastRead | None]]

_MESSAGES_PER_FETCH = 500
_BROKER_WAIT_MILLISECONDS = 200
_METADATA_MILLISECONDS = 10_000
_REBALANCE_MILLISECONDS = 60_000
_LONGEST_TURN_MILLISECONDS = 1_000_000
_CALL_SECONDS = 5
_SURVEY_SECONDS = 30
_NO_PARTITION = TopicPartition("", 0)


class Fetch(NamedTuple):
    messages: dict[TopicPartition, list[ConsumerRecord]]
    reached: Offsets
    """Where reading stands after them. Offsets that hold no message can put it past the last one."""
    broken: frozenset[TopicPartition] = frozenset()
    """The partitions for which Kafka does not have the offset that was asked for."""


class LedgerConsumer(OwnClientConsumer):
    """Its methods raise any of KAFKA_ERRORS, after which calling them again is safe."""

    kafka: KafkaSettings
    """Set it before the app starts."""

    def __init__(self, *arguments: Any, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self._delivered: Offsets = {}
        self._positions: Offsets = {}
        self._delivered_in = self.membership

    def new_client(self) -> AIOKafkaConsumer:
        session = int(self.app.conf.broker_session_timeout * 1000)
        rebalance = max(session, _REBALANCE_MILLISECONDS)
        return AIOKafkaConsumer(
            bootstrap_servers=list(self.kafka.brokers),
            group_id=self.app.conf.id,
            # It keeps a number's partition of both topics together. Faust's own can leave a new worker with none.
            partition_assignment_strategy=[RangePartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            session_timeout_ms=session,
            heartbeat_interval_ms=min(session // 6, 2000),
            rebalance_timeout_ms=rebalance,
            request_timeout_ms=rebalance + _CALL_SECONDS * 1000,
            max_poll_interval_ms=_LONGEST_TURN_MILLISECONDS,
            max_poll_records=_MESSAGES_PER_FETCH,
            max_partition_fetch_bytes=limits.KAFKA_MESSAGE_BYTES,
            fetch_max_wait_ms=_BROKER_WAIT_MILLISECONDS,
            metadata_max_age_ms=_METADATA_MILLISECONDS,
            **client_options(self.kafka),
        )

    @property
    def membership(self) -> tuple[int, int | None]:
        """A value that changes with every rebalance."""
        return self.app.rebalancing_count, self.app.consumer_generation_id

    async def assigned(self) -> set[TopicPartition]:
        async def ask(client: AIOKafkaConsumer) -> set[TopicPartition]:
            return set(client.assignment())

        return await self._on_thread(ask)

    async def read(self, offsets: Offsets, seconds: float) -> Fetch:
        """Fetches what follows these offsets. Call it even with none, or Kafka takes the worker for stuck."""
        return await self._on_thread(lambda client: self._read(client, offsets, seconds))

    async def survey(self, places: Places) -> dict[TopicPartition, Extent]:
        """What each partition holds now, given its next offset and last message.

        Those that changed meanwhile are left out.
        """
        return await self._on_thread(lambda client: self._survey(client, places), _SURVEY_SECONDS)

    async def ends(self) -> Offsets:
        async def ask(client: AIOKafkaConsumer) -> Offsets:
            return dict(await client.end_offsets(list(client.assignment())))

        return await self._on_thread(ask)

    async def announce(self, offsets: Offsets) -> None:
        """Commits offsets, for the tools that watch a group's lag. They are never read back."""
        await self._on_thread(lambda client: client.commit(offsets))

    async def require_welcome(self) -> None:
        """Raises the error with which the group refused this worker, if any.

        Faust would wait in silence for partitions.
        """
        if self.thread.connected:
            await self._on_thread(lambda client: client.getmany(_NO_PARTITION))

    async def seek_to_committed(self) -> Mapping[TP, int]:
        return {}

    async def verify_all_partitions_active(self) -> None:
        """Does nothing. Faust would report idle streams here, and there are none."""

    async def _read(self, client: AIOKafkaConsumer, offsets: Offsets, seconds: float) -> Fetch:
        membership = self.membership
        delivered = self._delivered if self._delivered_in == membership else {}
        self._delivered = {}  # Until this read has succeeded, the client could be anywhere.
        assigned = client.assignment()
        wanted = assigned & offsets.keys()
        client.pause(*(assigned - wanted))
        client.resume(*(client.paused() & wanted))
        for partition in wanted:
            if delivered.get(partition) != offsets[partition]:
                client.seek(partition, offsets[partition])
                self._positions[partition] = offsets[partition]
        fetched = await client.getmany(timeout_ms=seconds * 1000)
        if self.membership != membership:
            return Fetch({}, {})
        reached = {partition: await client.position(partition) for partition in wanted}
        messages = {partition: fetched[partition] for partition in wanted & fetched.keys()}
        broken = await self._broken(
            client, reached | {each: some[0].offset for each, some in messages.items()}
        )
        after = {partition: some[-1].offset + 1 for partition, some in messages.items()}
        self._positions, self._delivered_in = reached | after, membership
        whole = wanted - broken
        self._delivered = {partition: after.get(partition, offsets[partition]) for partition in whole}
        return Fetch(
            {partition: messages[partition] for partition in whole & messages.keys()},
            {partition: reached[partition] for partition in whole},
            broken,
        )

    async def _broken(self, client: AIOKafkaConsumer, found: Offsets) -> frozenset[TopicPartition]:
        """The client moves to a partition's beginning, unasked, when its offset is gone. It also passes over
        offsets that hold no message, such as a transaction's marker, which is no loss."""
        expected = self._positions
        moved = [partition for partition, offset in found.items() if offset != expected[partition]]
        beginnings = await client.beginning_offsets(moved) if moved else {}
        return frozenset(each for each in moved if not beginnings[each] <= expected[each] < found[each])

    async def _survey(self, client: AIOKafkaConsumer, places: Places) -> dict[TopicPartition, Extent]:
        beginnings = await client.beginning_offsets(list(places))
        ends = await client.end_offsets(list(places))
        later = await client.offsets_for_times(
            {each: last.written_at // 10**6 + 1 if last else 0 for each, (_, last) in places.items()}
        )
        extents = {
            each: Extent(beginnings[each], ends[each], None, found.timestamp * 10**6 if found else None)
            for each, found in later.items()
        }
        unseen = {
            each: last.offset
            for each, (_, last) in places.items()
            if last and beginnings[each] <= last.offset < ends[each]
        }
        while unseen:
            fetch = await self._read(client, unseen, _BROKER_WAIT_MILLISECONDS / 1000)
            for each, offset in list(unseen.items()):
                if each not in fetch.reached:
                    del extents[each], unseen[each]
                elif each in fetch.messages or fetch.reached[each] > offset:
                    del unseen[each]
                    if (first := fetch.messages.get(each, [])[:1]) and first[0].offset == offset:
                        extents[each] = extents[each]._replace(previous=mark_of(first[0]))
        self._delivered = {}  # What the client had fetched ahead may be from a topic that is gone.
        return extents

    async def _on_thread(
        self, work: Callable[[AIOKafkaConsumer], Coroutine[Any, Any, T]], seconds: float = _CALL_SECONDS
    ) -> T:
        """Runs work on the Kafka client's own thread, where heartbeats go on while the worker grades."""
        timed = within(seconds, partial(work, self.thread.client))
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(timed, self.thread.thread_loop))
