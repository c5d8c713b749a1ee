"""The options by which a command reaches a ledger, in a folder or behind a server.

`check` needs only the options, so the ledger and the HTTP client are imported when they are used.
"""

from __future__ import annotations

import os
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol
from urllib import parse

import msgspec
import typer

from cleanstretch.model.errors import CleanstretchError, InputError, NotFoundError, RefusedError

if TYPE_CHECKING:
    from urllib import error

    from cleanstretch.server.api.operation import Operation, Q, R

DEFAULT_DATA = Path("cleanstretch-data")
_TIMEOUT_SECONDS = 60
_REFUSALS: dict[int, type[CleanstretchError]] = {404: NotFoundError, 409: RefusedError}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]
DataOption = Annotated[
    Path, typer.Option("--data", envvar="CLEANSTRETCH_DATA", metavar="DIR", help="The ledger's folder.")
]
UrlOption = Annotated[
    str | None,
    typer.Option("--url", envvar="CLEANSTRETCH_URL", help="A server's web address, in place of --data."),
]
TokenOption = Annotated[str | None, typer.Option("--token", envvar="CLEANSTRETCH_TOKEN", help="For --url.")]
PolicyOption = Annotated[
    Path | None,
    typer.Option("--policy", envvar="CLEANSTRETCH_POLICY", metavar="FILE", help="The policy file."),
]
RedactionKeyOption = Annotated[
    str | None,
    typer.Option(
        "--redaction-key",
        envvar="CLEANSTRETCH_REDACTION_KEY",
        help="The secret behind redacted values' tokens.",
    ),
]


class Connection(Protocol):
    def __call__(self, operation: Operation[Q, R], question: Q) -> R: ...


def connect(data: Path, url: str | None, token: str | None, policy: Path | None = None) -> Connection:
    """`policy` replaces, for a folder, the policy that its ledger was last served under."""
    if url:
        return Server(url, token)
    from cleanstretch.ledger.context import open_folder
    from cleanstretch.server.api.field_errors import in_plain_words
    from cleanstretch.server.api.operation import Caller

    caller = Caller(open_folder(data, policy, redaction_key=os.environ.get("CLEANSTRETCH_REDACTION_KEY")))

    def call(operation: Operation[Q, R], question: Q) -> R:
        try:
            # Constraints are checked on decoding, and a command's arguments deserve the same check.
            checked = msgspec.convert(msgspec.to_builtins(question), operation.request)
        except msgspec.ValidationError as cause:
            raise InputError(in_plain_words(cause)) from None
        return operation.handle(caller, checked)

    return call


def require_redaction_key(data: Path) -> None:
    """For a command that compares what it is given with what was redacted."""
    from cleanstretch.ledger.context import KEY_FILE, LEDGER_FILE

    keyless = (data / LEDGER_FILE).is_file() and not (data / KEY_FILE).exists()
    if keyless and not os.environ.get("CLEANSTRETCH_REDACTION_KEY"):
        raise InputError(
            f"{data} holds no redaction key, and a redacted value cannot be matched without it. "
            "Give its server's key as CLEANSTRETCH_REDACTION_KEY."
        )


class Server:
    def __init__(self, url: str, token: str | None, timeout: float = _TIMEOUT_SECONDS) -> None:
        if parse.urlsplit(url).scheme not in ("http", "https"):
            raise InputError(
                f"--url must begin with http:// or https://, as in http://localhost:4319, not {url!r}."
            )
        self._url = url.rstrip("/")
        self._token = token
        self._timeout = timeout

    def __call__(self, operation: Operation[Q, R], question: Q) -> R:
        from urllib import error, request

        fields: dict[str, Any] = msgspec.to_builtins(question)
        path = re.sub(r"\{(\w+)\}", lambda name: parse.quote(fields.pop(name[1]), safe=""), operation.path)
        if operation.method == "GET":
            query = parse.urlencode({name: value for name, value in fields.items() if value is not None})
            sent = request.Request(f"{self._url}{path}?{query}")
        else:
            sent = request.Request(
                self._url + path, msgspec.json.encode(fields), {"Content-Type": "application/json"}
            )
        if self._token:
            sent.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with request.urlopen(sent, timeout=self._timeout) as response:
                return msgspec.json.decode(response.read(), type=operation.response)
        except error.HTTPError as refusal:
            raise _REFUSALS.get(refusal.code, CleanstretchError)(self._reason(refusal)) from None
        except OSError as cause:
            raise CleanstretchError(
                f"{self._url} cannot be reached: {getattr(cause, 'reason', cause)}."
            ) from None
        except msgspec.DecodeError:
            raise CleanstretchError(f"{self._url} does not answer as a cleanstretch web port does.") from None

    def _reason(self, refusal: error.HTTPError) -> str:
        try:
            return msgspec.json.decode(refusal.read(), type=dict[str, str])["error"]
        except (msgspec.DecodeError, KeyError):
            return f"{self._url} answered {refusal.code}. Is it the web port, 4319 by default?"
