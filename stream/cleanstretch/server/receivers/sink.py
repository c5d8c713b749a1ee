"""Where the OTLP receivers hand a request, and the ways in which one is refused."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from google.rpc import code_pb2
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from cleanstretch.ingest.otlp.decode import Encoding, Signal
from cleanstretch.model.errors import (
    CleanstretchError,
    InputError,
    OverloadedError,
    StorageError,
    TooLargeError,
)
from cleanstretch.server.listening.access import AccessTokens

RETRY_SECONDS = 1
"""The wait to ask of a refused sender.

Exporters give up within 10 seconds, and drop a batch if told to wait past that.
"""


class Accepted(NamedTuple):
    rejected: int = 0
    """Records of the request that were left out."""
    message: str = ""
    """Why the first rejected record was rejected."""


class Sink(Protocol):
    async def accept(self, body: bytes, signal: Signal, encoding: Encoding) -> Accepted:
        """Returns once the inflated request is stored, and does not block the event loop meanwhile.

        Raises InputError or TooLargeError if sending it again is useless, and StorageError or
        OverloadedError if it is not.
        """


class Answer(NamedTuple):
    http_status: int
    grpc_code: int


ANSWERS = {
    "undecodable": Answer(400, code_pb2.INVALID_ARGUMENT),
    "unauthenticated": Answer(401, code_pb2.UNAUTHENTICATED),
    "forbidden": Answer(403, code_pb2.PERMISSION_DENIED),
    "not_found": Answer(404, code_pb2.UNIMPLEMENTED),
    "method": Answer(405, code_pb2.UNIMPLEMENTED),
    "too_large": Answer(413, code_pb2.RESOURCE_EXHAUSTED),
    "media_type": Answer(415, code_pb2.INVALID_ARGUMENT),
    "not_received": Answer(503, code_pb2.UNAVAILABLE),
    "overloaded": Answer(503, code_pb2.UNAVAILABLE),
    "storage": Answer(503, code_pb2.UNAVAILABLE),
}
REFUSAL_REASONS = tuple(ANSWERS)
"""All that a receiver ever passes to `on_refusal`."""

OnRefusal = Callable[[str], None]


class RefusalError(CleanstretchError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.answer = ANSWERS[reason]
        self.retryable = self.answer.grpc_code == code_pb2.UNAVAILABLE


REFUSING_ERRORS = (RefusalError, InputError, OverloadedError, StorageError)


def as_refusal(error: CleanstretchError) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case TooLargeError():
            return RefusalError("too_large", str(error))
        case InputError():
            return RefusalError("undecodable", str(error))
        case OverloadedError():
            return RefusalError("overloaded", str(error))
    return RefusalError("storage", str(error))


def require_ingest_right(tokens: AccessTokens, authorization: str | None) -> None:
    principal = tokens.identify(authorization)
    if principal is None:
        raise RefusalError("unauthenticated", "send a valid token, as `Authorization: Bearer <token>`")
    if "ingest" not in principal.rights:
        raise RefusalError("forbidden", f"the token of {principal.name} lacks the ingest right")


def export_response(
    signal: Signal, accepted: Accepted
) -> ExportTraceServiceResponse | ExportLogsServiceResponse:
    response = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    if accepted.rejected:
        response.partial_success.error_message = accepted.message
        if isinstance(response, ExportTraceServiceResponse):
            response.partial_success.rejected_spans = accepted.rejected
        else:
            response.partial_success.rejected_log_records = accepted.rejected
    return response
