"""The real server, on a ledger that lasts as long as the demo."""

import asyncio
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from cleanstretch.demo.clocks import Stopped
from cleanstretch.engine import Timing
from cleanstretch.server.settings import Listening
from cleanstretch.server.single import Serving, serving
from cleanstretch.station import Station, open_folder

Visit = Callable[[Station, Serving, Event], None]
"""Blocks, in a thread of its own. The event asks it to end."""

_TIMING = Timing(close_grace=0.3)
"""The history waits for its runs to close before each decision."""


def serve_during(visit: Visit, policy: Path) -> None:
    with TemporaryDirectory(prefix="cleanstretch-demo-") as folder:
        station = open_folder(Path(folder), policy, create=True)
        with closing(station.store), suppress(Stopped):
            asyncio.run(_serve(station, visit))


async def _serve(station: Station, visit: Visit) -> None:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    usual = Listening()
    ports = (usual.otlp_http_port, usual.otlp_grpc_port, usual.web_port)
    http, grpc, web = (port if _is_free(usual.host, port) else 0 for port in ports)
    async with serving(station, Listening(usual.host, http, grpc, web), _TIMING) as server:
        server.crashed.add_done_callback(lambda _: stop.set())
        await asyncio.to_thread(visit, station, server, stop)


def _is_free(host: str, port: int) -> bool:
    try:
        socket.create_server((host, port)).close()
    except OSError:
        return False
    return True
