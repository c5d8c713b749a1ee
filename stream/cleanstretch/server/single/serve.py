"""Puts `serve` together: the ports, the background jobs and the stream."""

import asyncio
import fcntl
import os
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cleanstretch.grading.engine import Timing
from cleanstretch.ledger.context import SERVER_LOCK_FILE, LedgerContext
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.tables.server_lease import RENEW_SECONDS, ServerLease
from cleanstretch.model.errors import RefusedError, StorageError
from cleanstretch.server.listening.settings import Listening
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.routes.web_port import web_app
from cleanstretch.server.runtime.jobs import run_jobs
from cleanstretch.server.runtime.lifecycle import listen, receive_otlp
from cleanstretch.server.runtime.policy_file import PolicyWatch
from cleanstretch.server.single.links import Processes
from cleanstretch.server.single.notices import save_notices
from cleanstretch.server.single.stream import Stream


class Serving(NamedTuple):
    otlp_http_url: str
    otlp_grpc_url: str
    web_url: str
    metrics: ProcessMetrics
    policy: PolicyWatch
    crashed: asyncio.Future[None]
    """Done early only if the stream has failed."""


@contextmanager
def sole_server(folder: Path) -> Iterator[None]:
    """The system releases the lock when the process ends, however it ends."""
    with (folder / SERVER_LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RefusedError(
                f"Another cleanstretch server is already using {folder}. Stop it, or give this one its own --data."
            ) from None
        yield


@contextmanager
def sole_server_of(store: Store) -> Iterator[None]:
    """For a ledger with no folder. If another server takes over during an outage, this one stops."""
    lease, ended, lost = ServerLease(store), threading.Event(), threading.Event()

    def keep() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(StorageError):
                if not lease.renew():
                    lost.set()
                    os.kill(os.getpid(), signal.SIGTERM)
                    return

    if not lease.renew():
        raise RefusedError(
            "Another cleanstretch server is already using this ledger. Stop it, or use `cluster`."
        )
    keeper = threading.Thread(target=keep, name="lease", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        ended.set()
        keeper.join()
        with suppress(StorageError):
            lease.release()
    if lost.is_set():
        raise RefusedError("Another cleanstretch server has taken this ledger over.")


@asynccontextmanager
async def serving(
    context: LedgerContext, listening: Listening, timing: Timing, processes: Processes | None = None
) -> AsyncIterator[Serving]:
    """With no `processes`, a thread grades. On the way out, requests in flight are answered first."""
    context.publish_policy()
    metrics = ProcessMetrics()
    async with AsyncExitStack() as stack:
        stream = Stream(context, timing, metrics, processes)
        stack.push_async_callback(stream.stop)
        await stream.start()
        watch = PolicyWatch(context, context.reload_policy, metrics)
        jobs = run_jobs(context, partial(save_notices, metrics.notices), watch, stream.follow_policy)
        stack.callback(asyncio.create_task(jobs).cancel)
        http_port, grpc_port = await receive_otlp(stack, stream, listening, metrics)
        # Last, so that once the web port answers, the OTLP ports do too.
        app = web_app(replace(listening, otlp_http_port=http_port), metrics, stream.problem, context)
        web_port = await listen(stack, app, listening, listening.web_port, "the web pages")
        urls = (listening.url(port) for port in (http_port, grpc_port, web_port))
        yield Serving(next(urls), next(urls), next(urls), metrics, watch, stream.ended)
