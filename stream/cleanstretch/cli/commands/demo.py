"""The command `demo`."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from random import Random
from threading import Event
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from cleanstretch.cli.views.terminal import errors, output, plain
from cleanstretch.model.errors import InputError

_POLICY = Path(__file__).parent.parent / "demo" / "policy.yaml"


def _port(name: str, usual: int) -> Any:
    text = f"If left out, {usual} or else any free port. 0 lets the system choose."
    return typer.Option(f"--{name}", min=0, max=65535, metavar="PORT", help=text)


def demo(
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Start no server, and send example runs to this OTLP/HTTP address."),
    ] = None,
    forever: Annotated[
        bool, typer.Option("--forever", help="Go on until stopped, with no terminal or with --endpoint too.")
    ] = False,
    print_policy: Annotated[
        bool, typer.Option("--print-policy", help="Print the example agents' policy, and do nothing else.")
    ] = False,
    otlp_http_port: Annotated[int | None, _port("otlp-http-port", 4318)] = None,
    otlp_grpc_port: Annotated[int | None, _port("otlp-grpc-port", 4317)] = None,
    web_port: Annotated[int | None, _port("web-port", 4319)] = None,
) -> None:
    """Start a server, run example agents against it, and show what it finds. Needs no key and no network."""
    if print_policy:
        print(_POLICY.read_text(encoding="utf-8"), end="")
        return
    if endpoint is not None and not _is_address(endpoint):
        raise InputError(f"--endpoint must be an address such as http://localhost:4318, not {endpoint!r}.")
    _forget_settings()
    if endpoint:
        _send_only(endpoint, forever)
        return
    from cleanstretch.cli.demo.server import serve_during
    from cleanstretch.cli.demo.tour import Tour

    stay = forever or (os.isatty(0) and sys.stdout.isatty())
    ports = (otlp_http_port, otlp_grpc_port, web_port)
    serve_during(lambda context, server, stop: Tour(context, server, stop).show(stay=stay), _POLICY, ports)


def _forget_settings() -> None:
    """They are meant for the user's own agents, and could divert, sample or cut the demo's spans.

    The SDK reads some on import, so this comes first.
    """
    for name in list(os.environ):
        if name.startswith(("OTEL_", "_OTEL_", "CLEANSTRETCH_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["no_proxy"] = "*"  # Some systems name a proxy outside the environment.


def _is_address(endpoint: str) -> bool:
    try:
        address = urlsplit(endpoint)
        return address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        return False


def _send_only(endpoint: str, forever: bool) -> None:
    from cleanstretch.cli.demo import traffic
    from cleanstretch.cli.demo.clocks import Clock, Stopped
    from cleanstretch.cli.demo.sender import NotSentError, Sender

    def stop(*_: object) -> None:
        raise Stopped

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    sender, random = Sender(endpoint, Clock(Event(), pace=1 if forever else 0.05)), Random()
    output().print(plain(f"Sending example runs to {endpoint}. `demo --print-policy` gives their policy."))
    examples = list(traffic.EXAMPLES)
    with suppress(Stopped):
        while examples or forever:
            try:
                if examples:
                    traffic.run(sender, examples[0], random)
                    del examples[0]
                else:
                    traffic.run_any(sender, random)
            except NotSentError as error:
                if not forever:
                    raise
                sender.discard()  # The rest of that run would arrive as a crash.
                errors().print(plain(f"{error} Trying again."), soft_wrap=True)
        output().print(f"Sent {len(traffic.EXAMPLES)} runs. --forever keeps them coming.")
