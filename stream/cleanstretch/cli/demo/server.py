"""The real server, on a ledger that lasts as long as the demo."""

import asyncio
import shutil
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from cleanstretch.cli.demo.clocks import Stopped
from cleanstretch.grading.engine import Timing
from cleanstretch.ledger.context import LedgerContext, open_folder
from cleanstretch.server.listening.settings import Listening
from cleanstretch.server.single.serve import Serving, serving

Visit = Callable[[LedgerContext, Serving, Event], None]
"""Blocks, in a thread of its own. The event asks it to end."""
Ports = tuple[int | None, int | None, int | None]
"""OTLP/HTTP, OTLP/gRPC and web. None takes the usual one if it is free."""

_TIMING = Timing(close_grace=0.3)
"""The history waits for its runs to close before each decision."""


def serve_during(visit: Visit, policy: Path, ports: Ports) -> None:
    with TemporaryDirectory(prefix="cleanstretch-demo-") as folder:
        # A copy, which the visitor can edit to carry out a promotion.
        copy = Path(shutil.copyfile(policy, Path(folder) / "policy.yaml"))
        context = open_folder(Path(folder), copy, create=True)
        with closing(context.store), suppress(Stopped):
            asyncio.run(_serve(context, visit, ports))


async def _serve(context: LedgerContext, visit: Visit, asked: Ports) -> None:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    usual = Listening()
    ports = (usual.otlp_http_port, usual.otlp_grpc_port, usual.web_port)
    http, grpc, web = (
        given if given is not None else port if _is_free(usual.host, port) else 0
        for given, port in zip(asked, ports, strict=True)
    )
    async with serving(context, Listening(usual.host, http, grpc, web), _TIMING) as server:
        server.crashed.add_done_callback(lambda _: stop.set())
        await asyncio.to_thread(visit, context, server, stop)


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port)).close()
    except OSError:
        return False
    return True
