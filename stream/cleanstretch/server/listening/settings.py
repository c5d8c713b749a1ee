"""How a server listens, in either mode."""

import ipaddress
from dataclasses import dataclass, field

from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.listening.access import AccessTokens, Tls


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")


@dataclass(frozen=True)
class Listening:
    """A port of 0 lets the system choose."""

    host: str = "127.0.0.1"
    otlp_http_port: int = 4318
    otlp_grpc_port: int = 4317
    web_port: int = 4319
    tokens: AccessTokens = field(default_factory=AccessTokens)
    tls: Tls | None = None
    allow_unauthenticated: bool = False

    def __post_init__(self) -> None:
        if self.tokens.open and not self.allow_unauthenticated and not is_loopback(self.host):
            raise CleanstretchError(
                f"Listening on {self.host} would let anyone on the network read your traces. Give --tokens FILE "
                "(`cleanstretch token` makes one), or --allow-unauthenticated if the network is private."
            )

    def url(self, port: int) -> str:
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
