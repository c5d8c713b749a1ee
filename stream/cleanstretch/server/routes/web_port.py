"""The web port: health and metrics in every role, and the API and the pages where there is a ledger to show."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from prometheus_client import generate_latest

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.model import limits
from cleanstretch.model.errors import StorageError
from cleanstretch.server.listening.settings import Listening
from cleanstretch.server.metrics.exposition import ledger_metrics
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.routes.api_routes import add_api
from cleanstretch.server.routes.middleware import CONTEXT, LISTENING, guard, principal_with
from cleanstretch.server.routes.page_routes import add_pages

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


def web_app(
    listening: Listening,
    metrics: ProcessMetrics,
    problem: Callable[[], str | None],
    context: LedgerContext | None,
) -> web.Application:
    """`problem` says why the process is not ready, if it is not, and must not block."""

    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        reason = problem()
        return web.Response(text=f"{reason or 'ok'}\n", status=503 if reason else 200)

    def of_ledger() -> bytes:
        try:
            return ledger_metrics(context.ledger) if context else b""
        except StorageError:
            metrics.storage_errors.inc()  # The process's own metrics still go out, and say what is wrong.
            return b""

    async def scrape(request: web.Request) -> web.Response:
        principal_with(request, "read")
        body = await asyncio.to_thread(of_ledger) + generate_latest(metrics.registry)
        return web.Response(body=body, headers={"Content-Type": _TEXT_FORMAT})

    app = web.Application(middlewares=[guard], client_max_size=limits.API_BODY_BYTES)
    app[LISTENING] = listening
    app.router.add_get("/healthz", healthy)
    app.router.add_get("/readyz", ready)
    app.router.add_get("/metrics", scrape)
    if context:
        app[CONTEXT] = context
        add_api(app)
        add_pages(app)
    return app
