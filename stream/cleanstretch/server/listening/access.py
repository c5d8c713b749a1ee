"""Who may do what: named tokens, and TLS."""

import hashlib
import hmac
import os
import re
import secrets
import ssl
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self, get_args

from pydantic import Field, model_validator

from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError
from cleanstretch.model.policy.loader import read_model
from cleanstretch_detectors.rubric.base import Section, refuse

if TYPE_CHECKING:
    import grpc

Right = Literal["ingest", "read", "review"]
RIGHTS: tuple[Right, ...] = get_args(Right)


class Principal(NamedTuple):
    name: str
    """Empty when the server is open, and so knows no names."""
    rights: frozenset[Right]


ANYONE = Principal("", frozenset(RIGHTS))


class _Entry(Section):
    name: Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
    rights: Annotated[list[Right], Field(min_length=1)]
    sha256: str | None = None
    env: str | None = None

    @property
    def digest(self) -> str:
        return self.sha256.lower() if self.sha256 else token_digest(self._secret)

    @property
    def _secret(self) -> str:
        return os.environ.get(self.env or "", "").strip()

    @model_validator(mode="after")
    def _has_a_secret(self) -> Self:
        if (self.sha256 is None) == (self.env is None):
            raise ValueError("needs either `sha256` or `env`")
        if self.sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", self.sha256):
            refuse(self, [(("sha256",), "must be the 64 hex digits that `token` prints, not the secret")])
        if self.env is not None and not self._secret:
            refuse(self, [(("env",), "names an environment variable that is empty or not set")])
        return self


class _File(Section):
    version: Literal[1]
    tokens: Annotated[list[_Entry], Field(min_length=1)]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        first: dict[str, int] = {}
        again = [at for at, entry in enumerate(self.tokens) if first.setdefault(entry.digest, at) != at]
        refuse(self, [(("tokens", at), "has the same secret as an earlier token") for at in again])
        return self


class AccessTokens:
    """With no tokens the server is open: everyone has every right."""

    def __init__(self, by_digest: Mapping[str, Principal] | None = None) -> None:
        self._by_digest = dict(by_digest or {})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A file that lists no token is an error, so that a slip never opens the server."""
        entries = read_model(path, _File, CleanstretchError).tokens
        return cls({entry.digest: Principal(entry.name, frozenset(entry.rights)) for entry in entries})

    @property
    def open(self) -> bool:
        return not self._by_digest

    def identify(self, authorization: str | None) -> Principal | None:
        """Takes `Bearer <token>`, and Basic with the token as the password, which a browser can send."""
        if self.open:
            return ANYONE
        secret = secret_in(authorization or "")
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


def secret_in(authorization: str) -> str:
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
