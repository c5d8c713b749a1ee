"""Small OTLP requests, written as JSON and turned into protobuf by protobuf's own parser."""

import json
from base64 import b64encode

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

TRACE = "5b8efff798038103d269b633813fc60c"
SPAN = "eee19b7ec3c1b174"
PARENT = "eee19b7ec3c1b173"
RESOURCE = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}


def span(**fields):
    times = {"startTimeUnixNano": "1700000000000000001", "endTimeUnixNano": "1700000000000000002"}
    return {"traceId": TRACE, "spanId": SPAN, "name": "work", **times, **fields}


def log(**fields):
    return {"traceId": TRACE, "spanId": SPAN, "timeUnixNano": "5", "body": {"stringValue": "hi"}, **fields}


def attribute(value, key="a"):
    return [{"key": key, "value": value}]


def nested(levels):
    value = {"stringValue": "core"}
    for _ in range(levels):
        value = {"kvlistValue": {"values": attribute(value)}}
    return value


def traces(*spans):
    scoped = {"scope": {"name": "lib"}, "spans": list(spans)}
    return {"resourceSpans": [{"resource": RESOURCE, "scopeSpans": [scoped]}]}


def logs(*records):
    scoped = {"scope": {"name": "lib"}, "logRecords": list(records)}
    return {"resourceLogs": [{"resource": RESOURCE, "scopeLogs": [scoped]}]}


def as_json(request):
    return json.dumps(request).encode()


def as_protobuf(request):
    message = LogsData() if "resourceLogs" in request else TracesData()
    return ParseDict(with_base64_ids(request), message, ignore_unknown_fields=True).SerializeToString()


def with_base64_ids(value):
    if isinstance(value, list):
        return [with_base64_ids(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: b64encode(bytes.fromhex(item)).decode() if key.endswith("Id") else with_base64_ids(item)
        for key, item in value.items()
    }


ENCODERS = {"json": as_json, "protobuf": as_protobuf}
