"""The three roles, each put together and run until SIGTERM or SIGINT."""

import asyncio
import logging
import signal
from contextlib import AsyncExitStack

from cleanstretch.grading.engine import Timing
from cleanstretch.ledger.storage import Store
from cleanstretch.server.cluster.gateway import Gateway
from cleanstretch.server.cluster.outage import Outage
from cleanstretch.server.cluster.settings import KafkaSettings, LedgerSettings
from cleanstretch.server.cluster.shared_context import SharedContext, as_follower
from cleanstretch.server.cluster.tasks import Work, cancel, first_of
from cleanstretch.server.cluster.topics import prepare_topics
from cleanstretch.server.listening.settings import Listening
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.routes.web_port import web_app
from cleanstretch.server.runtime.jobs import repeat, run_jobs
from cleanstretch.server.runtime.lifecycle import listen, receive_otlp, stop_requested
from cleanstretch.server.runtime.policy_file import PolicyWatch

_FAUST_MODULES = ("consumer", "faust_app", "faust_internals")
"""A Faust service logs under the name of the module that defines it."""
_log = logging.getLogger("cleanstretch")


def run(role: Work) -> None:
    async def until_stopped() -> None:
        await first_of(role, stop_requested().wait())

    # They log every attempt at a broker that is away. An outage is logged once, with its cause.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    for services in ("faust", "mode", *(f"{__package__}.{each}" for each in _FAUST_MODULES)):
        logging.getLogger(services).setLevel(logging.ERROR)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a policy to reload
    asyncio.run(until_stopped())
    _log.info("Stopped.")


async def gateway(kafka: KafkaSettings, ledger: LedgerSettings, listening: Listening) -> None:
    metrics, storage = ProcessMetrics(), Outage(ledger.place.kind)
    sink = Gateway(kafka, metrics)

    def problem() -> str | None:
        """Once it knows the policy, it carries on while the ledger is away."""
        return sink.outage.reason or (None if sink.context else storage.reason or "starting")

    async def follow_policy() -> None:
        store = await _open_store(stack, ledger, storage)
        shared = await storage.retry_until_up(
            lambda: asyncio.to_thread(lambda: SharedContext(store, as_follower(store, ledger), metrics))
        )
        sink.context = shared.context
        await shared.follow(storage)

    async with AsyncExitStack() as stack:
        # It outlives the ports, so that requests in flight are answered.
        producing = asyncio.create_task(sink.run())
        stack.push_async_callback(cancel, producing)
        http_port, grpc_port = await receive_otlp(stack, sink, listening, metrics)
        app = web_app(listening, metrics, problem, None)
        web_port = await listen(stack, app, listening, listening.web_port, "health and metrics")
        _log.info("OTLP/HTTP on %s", listening.url(http_port))
        _log.info("OTLP/gRPC on %s", listening.url(grpc_port))
        _log.info("Health and metrics on %s", listening.url(web_port))

        async def produce() -> None:
            await asyncio.shield(producing)

        await first_of(produce(), follow_policy())


async def web(ledger: LedgerSettings, listening: Listening) -> None:
    metrics, storage = ProcessMetrics(), Outage(ledger.place.kind)
    async with AsyncExitStack() as stack:
        shared = await _open(stack, ledger, metrics, storage)
        app = web_app(listening, metrics, lambda: storage.reason, shared.context)
        port = await listen(stack, app, listening, listening.web_port, "the web pages")
        _log.info("Pages, API and metrics on %s", listening.url(port))
        await first_of(shared.follow(storage), run_jobs(shared.context))


async def worker(
    kafka: KafkaSettings,
    group: str,
    session_timeout: float,
    ledger: LedgerSettings,
    timing: Timing,
    listening: Listening,
) -> None:
    from cleanstretch.server.cluster.faust_app import run_app
    from cleanstretch.server.cluster.worker import Worker

    metrics, storage, broker = ProcessMetrics(), Outage(ledger.place.kind), Outage("Kafka")
    grader: Worker | None = None

    def problem() -> str | None:
        return storage.reason or broker.reason or (grader.problem() if grader else "starting")

    async with AsyncExitStack() as stack:
        health = web_app(listening, metrics, problem, None)
        port = await listen(stack, health, listening, listening.web_port, "health and metrics")
        _log.info("Health and metrics on %s", listening.url(port))
        shared = await _open(stack, ledger, metrics, storage)
        await broker.retry_until_up(lambda: prepare_topics(kafka))
        grader = Worker(shared.context, kafka, timing, metrics, broker)
        await first_of(shared.follow(storage), run_app(kafka, group, session_timeout, grader.run))


async def _open_store(stack: AsyncExitStack, ledger: LedgerSettings, outage: Outage) -> Store:
    store = await outage.retry_until_up(lambda: asyncio.to_thread(ledger.place.open))
    stack.callback(store.close)
    return store


async def _open(
    stack: AsyncExitStack, ledger: LedgerSettings, metrics: ProcessMetrics, outage: Outage
) -> SharedContext:
    store = await _open_store(stack, ledger, outage)
    shared = await outage.retry_until_up(lambda: asyncio.to_thread(SharedContext, store, ledger, metrics))
    watch = PolicyWatch(shared.context, shared.reload, metrics, shared.file_text)
    watch.reload_on_hangup()
    stack.push_async_callback(cancel, asyncio.create_task(repeat(watch, shared.context)))
    if not shared.context.policy_text:
        _log.warning("No process was given a --policy yet, so only detectors that need none run.")
    return shared
