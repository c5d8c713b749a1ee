"""Starts and ends spans in a way that cannot raise into the agent."""

import logging
import os
from asyncio import CancelledError
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from opentelemetry import context, trace

from cleanstretch.agent.blocks import block
from cleanstretch.agent.payloads import as_attribute, encodable
from cleanstretch.agent.sandbox import sandboxed

SCOPE = "cleanstretch.agent"
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_log = logging.getLogger(SCOPE)


class Enclosing(NamedTuple):
    """What a run hands down. Its own span is exported last, so each step repeats its attributes."""

    provider: trace.TracerProvider | None
    attributes: Mapping[str, Any]


enclosing: ContextVar[Enclosing | None] = ContextVar("cleanstretch.run", default=None)


@contextmanager
def harmless() -> Iterator[None]:
    try:
        yield
    except Exception:
        _log.warning("Could not record part of a span", exc_info=True)


@block
def holding(variable: ContextVar[Any], value: Any) -> Generator[None, None, None]:
    # Not `reset`, which raises when a generator is finished in another context.
    before = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        variable.set(before)


def attributes_of(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value if type(value) in (bool, int, float) else as_attribute(value)
        for key, value in values.items()
        if value is not None
    }


def captures_content() -> bool:
    return sandboxed() or os.environ.get(_CAPTURE, "").lower() not in ("false", "no_content")


class Recording:
    """One span. As a context manager it ends the span, with the error if there is one."""

    def __init__(
        self,
        operation: str,
        subject: str,
        attributes: Mapping[str, Any],
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> None:
        self.span: trace.Span = trace.INVALID_SPAN
        provider, inherited = enclosing.get() or (None, {})
        with harmless():
            self.span = trace.get_tracer(SCOPE, tracer_provider=provider).start_span(
                encodable(f"{operation} {subject}"),
                kind=kind,
                attributes=attributes_of({"gen_ai.operation.name": operation, **inherited, **attributes}),
            )

    def set(self, values: Mapping[str, Any]) -> None:
        with harmless():
            self.span.set_attributes(attributes_of(values))

    def content(self, key: str, spell: Callable[[], str]) -> None:
        with harmless():
            if captures_content() and self.span.is_recording():
                self.span.set_attribute(key, spell())

    @block
    def current(self) -> Generator[None, None, None]:
        token = context.attach(trace.set_span_in_context(self.span))
        try:
            yield
        finally:
            context.detach(token)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and not isinstance(error, GeneratorExit):
            with harmless():
                self.span.set_status(trace.StatusCode.ERROR)
                self.span.set_attribute("error.type", type(error).__qualname__)
                self._describe(error)
        with harmless():
            self.span.end()

    def _describe(self, error: BaseException) -> None:
        message = encodable(f"{error} {_meaning(error)}".strip())
        self.span.set_status(trace.StatusCode.ERROR, message)
        self.span.add_event(
            "exception", {"exception.type": type(error).__qualname__, "exception.message": message}
        )
        for holder in (error, getattr(error, "response", None)):
            for name in ("status_code", "status", "code"):
                if isinstance(code := getattr(holder, name, None), int) and 400 <= code < 600:
                    self.span.set_attribute("http.response.status_code", int(code))


def _meaning(error: BaseException) -> str:
    """Says in words what only the class knows, since a reader of the span sees no base classes."""
    if isinstance(error, CancelledError | KeyboardInterrupt | SystemExit):
        return "(stopped or timed out before it answered)"
    if type(error) in (TimeoutError, PermissionError):
        return ""
    if isinstance(error, PermissionError):
        return "(permission denied)"
    if isinstance(error, ConnectionResetError | ConnectionAbortedError | BrokenPipeError):
        return "(connection lost)"
    timed_out = any("Timeout" in base.__name__ for base in type(error).__mro__)
    return "(timed out)" if timed_out or isinstance(error.__cause__, TimeoutError) else ""
