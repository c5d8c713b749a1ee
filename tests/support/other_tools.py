"""Writes spans in the layouts of other tools' exports, with the losses of each."""

import json
from datetime import UTC, datetime, timedelta

from cleanstretch.ingest.dialects import genai
from cleanstretch.model.events import Kind


def _iso(nanoseconds, unit="microseconds"):
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=nanoseconds // 1000)
    return moment.isoformat(timespec=unit).replace("+00:00", "Z")


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


def jaeger(spans):
    def tags(values):
        return [
            {"key": key, "value": _text(one) if isinstance(one, list) else one} for key, one in values.items()
        ]

    traces = {}
    for span in spans:
        trace = traces.setdefault(span.trace_id, {"traceID": span.trace_id, "spans": [], "processes": {}})
        resource = dict(span.source.resource)
        trace["processes"][span.span_id] = {
            "serviceName": resource.pop("service.name"),
            "tags": tags(resource),
        }
        status = {"error": True, "otel.status_description": span.status_message} if span.failed else {}
        parent = {"refType": "CHILD_OF", "traceID": span.trace_id, "spanID": span.parent_id}
        trace["spans"].append(
            {
                "traceID": span.trace_id,
                "spanID": span.span_id,
                "operationName": span.name,
                "references": [parent] if span.parent_id else [],
                "startTime": span.start // 1000,
                "duration": (span.end - span.start) // 1000,
                "tags": tags(span.attributes | status | {"otel.scope.name": span.source.scope}),
                "logs": [
                    {"timestamp": one.time // 1000, "fields": tags({"event": one.name} | one.attributes)}
                    for one in span.events
                ],
                "processID": span.span_id,
                "warnings": None,
            }
        )
    return json.dumps({"data": list(traces.values()), "total": 0, "errors": None}, indent=2)


def zipkin(spans):
    """As the API lists traces, with events as the Collector writes them."""
    traces = {}
    for span in spans:
        tags = span.source.resource | span.attributes | {"otel.scope.name": span.source.scope}
        traces.setdefault(span.trace_id, []).append(
            {
                "traceId": span.trace_id,
                "id": span.span_id,
                "parentId": span.parent_id or None,
                "name": span.name,
                "timestamp": span.start // 1000,
                "duration": (span.end - span.start) // 1000,
                "localEndpoint": {"serviceName": tags.pop("service.name")},
                "tags": {key: _text(value) for key, value in tags.items()}
                | ({"error": span.status_message} if span.failed else {}),
                "annotations": [
                    {"timestamp": one.time // 1000, "value": f"{one.name}|{json.dumps(one.attributes)}|0"}
                    for one in span.events
                ],
            }
        )
    return json.dumps(list(traces.values()))


def _printed(span):
    return {
        "name": span.name,
        "context": {"trace_id": f"0x{span.trace_id}", "span_id": f"0x{span.span_id}"},
        "parent_id": f"0x{span.parent_id}" if span.parent_id else None,
        "start_time": _iso(span.start),
        "end_time": _iso(span.end),
        "status": {"status_code": "ERROR" if span.failed else "UNSET", "description": span.status_message},
        "attributes": span.attributes,
        "events": [
            {"name": one.name, "timestamp": _iso(one.time), "attributes": one.attributes}
            for one in span.events
        ],
        "resource": {"attributes": span.source.resource},
    }


def console(spans):
    return (
        "".join(f"Thinking {{...{json.dumps(_printed(span), indent=4)}\n" for span in spans)
        + json.dumps({"name": "Done"}, indent=4)
        + "\n"
    )


def dumped(spans):
    """With the ids and times as the SDK's objects hold them."""
    rows = [
        _printed(span)
        | {
            "context": {"trace_id": int(span.trace_id, 16), "span_id": int(span.span_id, 16)},
            "parent": {"span_id": int(span.parent_id or "0", 16)},
            "start_time": span.start,
            "end_time": span.end,
        }
        for span in spans
    ]
    return json.dumps({"spans": rows})


_MOVED = {
    "input": (
        "input.value",
        "ai.prompt.messages",
        "ai.prompt",
        "ai.toolCall.args",
        "gen_ai.input.messages",
        "gen_ai.tool.call.arguments",
    ),
    "output": (
        "output.value",
        "ai.response.text",
        "ai.toolCall.result",
        "gen_ai.output.messages",
        "gen_ai.tool.call.result",
    ),
}


def _observation(span, keep_copy):
    attributes = {key: _text(value) for key, value in span.attributes.items()}
    content = {}
    for field, keys in _MOVED.items():
        content[field] = next((attributes[key] for key in keys if key in attributes), None)
        if not keep_copy:
            flattened = ("llm.input_messages", "llm.output_messages")
            attributes = {
                k: v for k, v in attributes.items() if k not in keys and not k.startswith(flattened)
            }
    is_tool = genai.kind_of(span) is Kind.TOOL or span.name == "ai.toolCall"
    kept = {
        "attributes": attributes,
        "resourceAttributes": span.source.resource,
        "scope": {"name": span.source.scope},
    }
    return content | {
        "id": span.span_id,
        "traceId": span.trace_id,
        "parentObservationId": span.parent_id or None,
        "type": "TOOL" if is_tool else "GENERATION" if "gen_ai.request.model" in attributes else "SPAN",
        "name": span.name,
        "startTime": _iso(span.start, "milliseconds"),
        "endTime": _iso(span.end, "milliseconds"),
        "level": "ERROR" if span.failed else "DEFAULT",
        "statusMessage": span.status_message or None,
        "environment": "default",
        "metadata": json.dumps(kept),
    }


def langfuse_download(spans):
    observations = [_observation(span, keep_copy=True) for span in spans]
    return json.dumps({"trace": {"id": spans[0].trace_id, "name": None}, "observations": observations})


def langfuse_rows(spans):
    return json.dumps(
        {"data": [_observation(span, keep_copy=False) for span in spans], "meta": {"cursor": None}}
    )
