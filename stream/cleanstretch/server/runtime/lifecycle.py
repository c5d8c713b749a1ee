"""Ports and signals, as every long-running role handles them."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack

from aiohttp import web

from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.listening.settings import Listening
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.receivers.otlp_grpc import start_otlp_grpc
from cleanstretch.server.receivers.otlp_http import otlp_app
from cleanstretch.server.receivers.room import Room
from cleanstretch.server.receivers.sink import Sink

_DRAIN_SECONDS = 3


async def listen(
    stack: AsyncExitStack, app: web.Application, listening: Listening, port: int, purpose: str
) -> int:
    """Serves until the stack closes. Returns the port."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_DRAIN_SECONDS)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    context = listening.tls.ssl_context() if listening.tls else None
    try:
        await web.TCPSite(runner, listening.host, port, ssl_context=context, backlog=1024).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise CleanstretchError(f"Cannot listen for {purpose} on {listening.host}:{port}: {cause}.") from None
    return int(runner.addresses[0][1])


async def receive_otlp(
    stack: AsyncExitStack, sink: Sink, listening: Listening, metrics: ProcessMetrics
) -> tuple[int, int]:
    """Serves until the stack closes. Returns the HTTP and gRPC ports."""
    room = Room()
    app = otlp_app(sink, listening.tokens, metrics.refused, room)
    http_port = await listen(stack, app, listening, listening.otlp_http_port, "OTLP/HTTP")
    server, grpc_port = await start_otlp_grpc(
        sink, listening.tokens, metrics.refused, room, listening.host, listening.otlp_grpc_port, listening.tls
    )
    stack.push_async_callback(server.stop, _DRAIN_SECONDS)
    return http_port, grpc_port


def stop_requested() -> asyncio.Event:
    """Set by SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
