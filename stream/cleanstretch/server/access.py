"""Who may do what: named tokens, and TLS."""

import hashlib
import hmac
import os
import secrets
import ssl
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self, get_args

import msgspec
import yaml
from msgspec import Meta, Struct

from cleanstretch import limits
from cleanstretch.errors import CleanstretchError

if TYPE_CHECKING:
    import grpc

Right = Literal["ingest", "read", "review"]
RIGHTS: tuple[Right, ...] = get_args(Right)


class Principal(NamedTuple):
    name: str
    """Empty when the server is open, and so knows no names."""
    rights: frozenset[Right]


ANYONE = Principal("", frozenset(RIGHTS))


class _Entry(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
    rights: Annotated[frozenset[Right], Meta(min_length=1)]
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}\Z")] | None = None
    env: str | None = None


class _File(Struct, forbid_unknown_fields=True):
    version: Literal["1"]
    tokens: Annotated[list[_Entry], Meta(min_length=1)]


class Tokens:
    """With no tokens the server is open: everyone has every right."""

    def __init__(self, by_digest: Mapping[str, Principal] | None = None) -> None:
        self._by_digest = dict(by_digest or {})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A file that lists no token is an error, so that a slip never opens the server."""
        try:
            # The base loader keeps every scalar as text: a digest may look like a number.
            listed = msgspec.convert(yaml.load(Path(path).read_bytes(), yaml.BaseLoader), _File)
            by_digest = {}
            for entry in listed.tokens:
                digest = _digest_of(entry)
                if digest in by_digest:
                    raise ValueError(f"{entry.name} has the same secret as an earlier token")
                by_digest[digest] = Principal(entry.name, entry.rights)
        except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
            raise CleanstretchError(f"cannot use the tokens in {path}: {error}") from None
        return cls(by_digest)

    @property
    def open(self) -> bool:
        return not self._by_digest

    def identify(self, authorization: str | None) -> Principal | None:
        """Takes `Bearer <token>`, and Basic with the token as the password, which a browser can send."""
        if self.open:
            return ANYONE
        secret = _secret_in(authorization or "")
        if not secret:
            return None
        offered = token_digest(secret)
        matches = [who for digest, who in self._by_digest.items() if hmac.compare_digest(digest, offered)]
        return matches[0] if matches else None


def mint_token() -> tuple[str, str]:
    """A new secret, and the digest that stands for it in the tokens file."""
    secret = f"cst_{secrets.token_hex(24)}"
    return secret, token_digest(secret)


def token_digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()


def _digest_of(entry: _Entry) -> str:
    if (entry.sha256 is None) == (entry.env is None):
        raise ValueError(f"{entry.name} needs either `sha256` or `env`")
    if entry.sha256:
        return entry.sha256.lower()
    secret = os.environ.get(entry.env or "", "").strip()
    if not secret:
        raise ValueError(f"the environment variable that {entry.name} names in `env` is empty or not set")
    return token_digest(secret)


def _secret_in(authorization: str) -> str:
    scheme, _, credentials = authorization.strip().partition(" ")
    match scheme.lower():
        case "bearer":
            return credentials.strip()
        case "basic":
            try:
                return b64decode(credentials).decode().partition(":")[2]
            except ValueError:
                return ""
    return ""


@dataclass(frozen=True)
class Tls:
    """PEM files: the certificate with its chain, and its key, which has no passphrase."""

    cert: Path
    key: Path

    def ssl_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # With no password at all, OpenSSL would stop and ask for one on the terminal.
            context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise CleanstretchError(
                f"{self.cert} and {self.key} must be a PEM certificate and its unencrypted key: {error}"
            ) from None
        return context

    def grpc_credentials(self) -> "grpc.ServerCredentials":
        import grpc

        self.ssl_context()  # gRPC would report a bad pair as a port that cannot be bound
        return grpc.ssl_server_credentials([(self.key.read_bytes(), self.cert.read_bytes())])
