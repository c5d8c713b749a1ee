"""Which worker has a trace, and how a request is divided among the workers without being read."""

import re
from contextlib import suppress
from typing import Any
from zlib import crc32

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from cleanstretch.ingest.otlp.decode import Encoding, Signal, check_request
from cleanstretch.ingest.otlp.from_protobuf import parse

_JSON_TRACE_ID = re.compile(rb'"traceId": ?"([0-9a-fA-F]{32})"')
_JSON_HEAD_BYTES = 1 << 14
_ID = slice(2, 18)
"""Where a span, as exporters write it, has its trace id. A worker passes on what turns out to be another's."""


def _level_type() -> Any:
    """Resources, their scopes and their spans are each field 1 or 2 of the level above. This leaves them as bytes."""
    file = FileDescriptorProto(name="level.proto", syntax="proto3")
    fields = file.message_type.add(name="Level").field
    for number, name in enumerate(("first", "second"), 1):
        kind, label = FieldDescriptorProto.TYPE_BYTES, FieldDescriptorProto.LABEL_REPEATED
        fields.add(name=name, number=number, type=kind, label=label)
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Level"))


_Level = _level_type()


def owner_of(trace_id: str, workers: int) -> int:
    return crc32(bytes.fromhex(trace_id)) % workers


def divide(body: bytes, signal: Signal, encoding: Encoding, workers: int) -> dict[int, bytes]:
    """A request for each worker that has a part in this one. Empty if it names no trace, so that any will do.

    Only protobuf spans are split. Anything else goes whole to the owner of its first trace.
    Raises InputError for what is unreadable as a whole, so that no part of it is stored.
    """
    if encoding == "json":
        found = _JSON_TRACE_ID.search(body, 0, _JSON_HEAD_BYTES)
        return {owner_of(found[1].decode(), workers): body} if found else {}
    check_request(body, signal, encoding)
    if signal == "logs":
        with suppress(IndexError):
            if trace_id := parse(LogsData, body).resource_logs[0].scope_logs[0].log_records[0].trace_id:
                return {owner_of(trace_id.hex(), workers): body}
        return {}
    parse(TracesData, body)
    resources: dict[int, list[tuple[Any, list[tuple[Any, list[bytes]]]]]] = {}
    for resource in map(_Level.FromString, _Level.FromString(body).first):
        scopes: dict[int, list[tuple[Any, list[bytes]]]] = {}
        for scope in map(_Level.FromString, resource.second):
            spans: dict[int, list[bytes]] = {}
            for span in scope.second[:]:
                spans.setdefault(crc32(span[_ID]) % workers, []).append(span)
            for owner, members in spans.items():
                scopes.setdefault(owner, []).append((scope, members))
        for owner, owned in scopes.items():
            resources.setdefault(owner, []).append((resource, owned))
    if len(resources) <= 1:
        return dict.fromkeys(resources, body)
    return {
        owner: _Level(
            first=[_with(resource, [_with(*scope) for scope in scopes]) for resource, scopes in parts]
        ).SerializeToString()
        for owner, parts in resources.items()
    }


def _with(level: Any, members: list[bytes]) -> bytes:
    encoded: bytes = _Level(first=level.first, second=members).SerializeToString()
    return encoded
