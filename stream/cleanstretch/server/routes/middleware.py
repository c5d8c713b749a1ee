"""What every request to the web port passes through: who is asking, from where, and how errors look."""

from aiohttp import web
from aiohttp.typedefs import Handler

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.model.errors import (
    CleanstretchError,
    NotFoundError,
    OverloadedError,
    RefusedError,
    StorageError,
    TooLargeError,
)
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.listening.access import Principal, Right
from cleanstretch.server.listening.settings import Listening, is_loopback
from cleanstretch.server.web.rendering import render_error

LISTENING = web.AppKey("listening", Listening)
CONTEXT = web.AppKey("context", LedgerContext)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_STATUSES = {
    NotFoundError: 404,
    RefusedError: 409,
    TooLargeError: 413,
    StorageError: 503,
    OverloadedError: 503,
}


class DeniedError(CleanstretchError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def authorize(request: web.Request, right: Right) -> Caller:
    return Caller(request.app[CONTEXT], principal_with(request, right).name)


def principal_with(request: web.Request, right: Right) -> Principal:
    """Raises DeniedError unless the request's token has the right."""
    principal = request.app[LISTENING].tokens.identify(request.headers.get("Authorization"))
    if principal is None:
        raise DeniedError(
            401, "Send a token: as `Authorization: Bearer <token>`, or as the password in a browser."
        )
    if right not in principal.rights:
        raise DeniedError(403, f"The token of {principal.name} lacks the {right} right.")
    return principal


def host_of(request: web.Request) -> str:
    """The name that the server was asked by, without the port."""
    name, _, port = request.host.rpartition(":")
    return name if port.isdecimal() else request.host


def status_for(error: CleanstretchError) -> tuple[int, dict[str, str]]:
    """The status that answers an error, and the headers that go with it."""
    status = error.status if isinstance(error, DeniedError) else _STATUSES.get(type(error), 400)
    headers = {401: {"WWW-Authenticate": 'Basic realm="cleanstretch"'}, 503: {"Retry-After": "1"}}
    return status, headers.get(status, {})


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        _require_own_host(request)
        _require_own_origin(request)
        response = await handler(request)
    except CleanstretchError as error:
        status, headers = status_for(error)
        response = _refusal(request, status, str(error), headers)
    except web.HTTPError as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
        response = _refusal(request, error.status, error.reason, allowed)
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _refusal(request: web.Request, status: int, message: str, headers: dict[str, str]) -> web.Response:
    wants_a_page = "text/html" in request.headers.get("Accept", "") and not request.path.startswith("/api/")
    if wants_a_page and CONTEXT in request.app:
        html = render_error(status, message)
        return web.Response(text=html, content_type="text/html", status=status, headers=headers)
    return web.json_response({"error": message}, status=status, headers=headers)


def _require_own_host(request: web.Request) -> None:
    """A web page can point a name of its own at 127.0.0.1, and would then read an open server as its own."""
    listening = request.app[LISTENING]
    if listening.tokens.open and not listening.allow_unauthenticated and not is_loopback(host_of(request)):
        raise DeniedError(
            403, "With no tokens, this server answers only as localhost. See --allow-unauthenticated."
        )


def _require_own_origin(request: web.Request) -> None:
    """Browsers say where a request comes from. Other clients send neither header, and have no ambient login."""
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    same_host = origin is None or origin.partition("://")[2] == request.host
    if not (site in ("same-origin", "none") if site else same_host):
        raise DeniedError(403, "A request that changes something must come from this server's own pages.")
