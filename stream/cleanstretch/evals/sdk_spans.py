"""A finished span of the OpenTelemetry SDK as plain values, which `msgspec.convert` makes a `Span` of."""

import math
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from cleanstretch.agent.payloads import encodable


def span_fields(span: ReadableSpan) -> dict[str, Any]:
    assert span.context is not None
    scope = span.instrumentation_scope
    return {
        "trace_id": f"{span.context.trace_id:032x}",
        "span_id": f"{span.context.span_id:016x}",
        "parent_id": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": encodable(span.name),
        "start": span.start_time,
        "end": span.end_time,
        "attributes": _plain(span.attributes or {}),
        "source": {"resource": _plain(span.resource.attributes), "scope": scope.name if scope else ""},
        "events": [
            {"name": encodable(one.name), "time": one.timestamp, "attributes": _plain(one.attributes or {})}
            for one in span.events
        ],
        "failed": span.status.status_code is StatusCode.ERROR,
        "status_message": encodable(span.status.description or ""),
        "remote_parent": bool(span.parent and span.parent.is_remote),
        "lossy": bool(span.dropped_attributes or span.dropped_events),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {encodable(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return encodable(value) if isinstance(value, str) else value
