"""OTLP/JSON as typed structures.

What exporters write is parsed in one typed pass. Anything else that the format allows (snake_case keys,
nulls, unknown fields) fails that pass and is respelled first, so the usual case pays nothing for it.
"""

import json
from functools import cache
from typing import Any, get_args

import msgspec
from msgspec import Struct

from cleanstretch.model.errors import InputError, TooLargeError


class _Message(Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    """Fields typed `Any` are not used. They are listed so that they do not count as unknown."""


class AnyValue(_Message):
    string_value: str | None = None
    int_value: int | float | None = None
    array_value: "ArrayValue | None" = None
    bool_value: bool | None = None
    double_value: float | None = None
    kvlist_value: "KeyValueList | None" = None
    bytes_value: str | None = None


class KeyValue(_Message):
    key: str = ""
    value: AnyValue = msgspec.field(default_factory=AnyValue)


class ArrayValue(_Message):
    values: list[AnyValue] = []


class KeyValueList(_Message):
    values: list[KeyValue] = []


class Resource(_Message):
    attributes: list[KeyValue] = []
    dropped_attributes_count: Any = None
    entity_refs: Any = None


class Scope(_Message):
    name: str = ""
    version: Any = None
    attributes: Any = None
    dropped_attributes_count: Any = None


class Status(_Message):
    code: int | str = 0
    message: str = ""


class Event(_Message):
    time_unix_nano: int = 0
    name: str = ""
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0


class Span(_Message):
    trace_id: str = ""
    span_id: str = ""
    trace_state: str = ""
    parent_span_id: str = ""
    flags: int = 0
    name: str = ""
    kind: int | str = 0
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0
    events: list[Event] = []
    dropped_events_count: int = 0
    links: Any = None
    dropped_links_count: Any = None
    status: Status = msgspec.field(default_factory=Status)


class LogRecord(_Message):
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    severity_number: Any = None
    severity_text: Any = None
    body: AnyValue = msgspec.field(default_factory=AnyValue)
    attributes: list[KeyValue] = []
    dropped_attributes_count: Any = None
    flags: Any = None
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""


class ScopeSpans(_Message):
    scope: Scope = msgspec.field(default_factory=Scope)
    spans: list[Span] = []
    schema_url: Any = None


class ScopeLogs(_Message):
    scope: Scope = msgspec.field(default_factory=Scope)
    log_records: list[LogRecord] = []
    schema_url: Any = None


class ResourceSpans(_Message):
    resource: Resource = msgspec.field(default_factory=Resource)
    scope_spans: list[ScopeSpans] = []
    schema_url: Any = None


class ResourceLogs(_Message):
    resource: Resource = msgspec.field(default_factory=Resource)
    scope_logs: list[ScopeLogs] = []
    schema_url: Any = None


class Request(_Message):
    resource_spans: list[ResourceSpans] = []
    resource_logs: list[ResourceLogs] = []


_OLD_NAMES = {
    "resource_spans": "batches",
    "scope_spans": "instrumentationLibrarySpans",
    "scope": "instrumentationLibrary",
}
"""From before OTLP 1.0. Tempo's trace export still uses them."""

# Not strict, because 64-bit integers and non-finite numbers come as strings.
_DECODER = msgspec.json.Decoder(Request, strict=False)


def parse_usual(body: bytes) -> Request | None:
    """The request, if it is spelled as exporters spell it."""
    try:
        return _DECODER.decode(body)
    except (ValueError, RecursionError):
        return None


def parse_document(document: object) -> Request:
    """The request in a parsed JSON document, in any spelling."""
    try:
        return msgspec.convert(_respelled(document, Request), Request, strict=False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"not valid OTLP/JSON: {error}") from None
    except RecursionError:
        raise TooLargeError("the JSON is nested too deeply") from None


def load_json(body: bytes) -> Any:
    """Takes what Python and JavaScript write though JSON forbids it: bare NaN, and half an emoji."""
    try:
        return json.loads(body)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from error
    except RecursionError:
        raise TooLargeError("the JSON is nested too deeply") from None


def whole_characters(text: str) -> str:
    """Replaces lone surrogates, which nothing that writes UTF-8 accepts."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _respelled(value: Any, kind: type[Struct] | None) -> Any:
    if isinstance(value, str):
        return whole_characters(value)
    if kind and isinstance(value, list):
        return [_respelled({} if item is None else item, kind) for item in value]
    if kind and isinstance(value, dict):
        fields = _fields(kind)
        return {
            field[0]: _respelled(item, field[1])
            for key, item in value.items()
            if item is not None and (field := fields.get(key))
        }
    return value


@cache
def _fields(kind: type[Struct]) -> dict[str, tuple[str, type[Struct] | None]]:
    """Each spelling of a field, with its usual spelling and the structure that it holds."""
    fields = {}
    for field in msgspec.structs.fields(kind):
        options = (field.type, *get_args(field.type))
        holds = next((option for option in options if option in _Message.__subclasses__()), None)
        for spelling in (field.name, field.encode_name, _OLD_NAMES.get(field.name, field.name)):
            fields[spelling] = (field.encode_name, holds)
    return fields
