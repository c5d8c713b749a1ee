"""The options that `serve` and the cluster's roles share. Each is also an environment variable."""

import logging
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from cleanstretch.model.errors import InputError
from cleanstretch.server.listening.access import AccessTokens, Tls
from cleanstretch.server.listening.settings import Listening
from cleanstretch_detectors.rubric.base import parse_seconds

_SERVICE_LINK = re.compile(r"(?:tcp|udp|sctp)://\S+:[0-9]+")


def option(name: str, help: str, **more: Any) -> Any:
    return typer.Option(
        f"--{name}", envvar=f"CLEANSTRETCH_{name.upper().replace('-', '_')}", help=help, **more
    )


def seconds(text: str | float) -> float:
    try:
        return float(text if str(text).replace(".", "", 1).isdecimal() else parse_seconds(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def duration(name: str, help: str) -> Any:
    return option(name, help, parser=seconds, metavar="DURATION")


def _port(name: str, usual: int) -> Any:
    def parse(text: str | int) -> int:
        # Kubernetes sets CLEANSTRETCH_WEB_PORT=tcp://... in every pod beside a Service named cleanstretch-web.
        if _SERVICE_LINK.fullmatch(str(text)):
            return usual
        if not (str(text).strip().isdecimal() and int(text) < 1 << 16):
            raise typer.BadParameter(f"{text!r} is not a port from 0 to 65535.")
        return int(text)

    return option(name, "0 lets the system choose.", parser=parse, metavar="PORT")


Host = Annotated[str, option("host", "The address to listen on.")]
OtlpHttpPort = Annotated[int, _port("otlp-http-port", Listening.otlp_http_port)]
OtlpGrpcPort = Annotated[int, _port("otlp-grpc-port", Listening.otlp_grpc_port)]
WebPort = Annotated[int, _port("web-port", Listening.web_port)]
TokensFile = Annotated[Path | None, option("tokens", "Named tokens and their rights.", metavar="FILE")]
TlsCert = Annotated[Path | None, option("tls-cert", "A PEM certificate, for every port.", metavar="FILE")]
TlsKey = Annotated[Path | None, option("tls-key", "Its PEM key.", metavar="FILE")]
AllowUnauthenticated = Annotated[
    bool, option("allow-unauthenticated", "Listen beyond localhost with no tokens.")
]
CloseGrace = Annotated[float, duration("close-grace", "How long after its top span a run closes.")]
ReorderGrace = Annotated[
    float, duration("reorder-grace", "How long a finding that rests on an absence waits.")
]
IdleTimeout = Annotated[float, duration("idle-timeout", "When a run with no top span closes, as incomplete.")]
RedisPrefix = Annotated[str, option("redis-prefix", "What the ledger's keys begin with, in Redis.")]
ReplaceKey = Annotated[
    bool, option("replace-redaction-key", "Make --redaction-key the ledger's, in place of the one it has.")
]


def listening_from(
    host: str,
    ports: tuple[int, int, int],
    tokens: Path | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    allow_unauthenticated: bool,
) -> Listening:
    """`ports` are OTLP/HTTP, OTLP/gRPC and web."""
    if (tls_cert is None) != (tls_key is None):
        raise InputError("Give both --tls-cert and --tls-key, or neither.")
    tls = Tls(tls_cert, tls_key) if tls_cert and tls_key else None
    return Listening(
        host, *ports, AccessTokens.load(tokens) if tokens else AccessTokens(), tls, allow_unauthenticated
    )


def start_logging() -> logging.Logger:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log = logging.getLogger("cleanstretch")
    log.setLevel(logging.INFO)
    return log
