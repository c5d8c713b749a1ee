"""Damaged captures: the reader must not raise, and what it gives must survive the journal."""

import json
from random import Random

import msgspec
import pytest

from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model.events import Event
from tests.support.dialects import DATA, batches, read_batch
from tests.support.mutations import ODD_VALUES, mutate_document

CAPTURES = sorted(
    path
    for name in ("clean.otlp", "false_claim.otlp", "handoff.otlp", "clean.logs", "clean.true.logs")
    for path in DATA.glob(f"traces*/*/{name}.jsonl.gz")
)
KEYS = """
    gen_ai.operation.name gen_ai.tool.name gen_ai.tool.call.result gen_ai.tool.definitions gen_ai.prompt.0.role
    gen_ai.output gen_ai.tool.args openinference.span.kind traceloop.span.kind ai.operationId mcp.method.name
    mcp.request.argument.a langfuse.observation.type langfuse.observation.input db.statement db.system
    db.statement.parameters db.query.parameter.0 error.type metadata events tool.parameters SampleRate tenant.id
    cleanstretch.job cleanstretch.draft cleanstretch.approval.decision cleanstretch.x deployment.environment
    my.tool my.agent my.value gen_ai.evaluation.score.value llm.input_messages.0.message.tool_calls.0.tool_call.id
""".split()  # noqa: SIM905
MAPPING = {"tool": "my.tool", "agent": "my.agent"} | dict.fromkeys(
    ("arguments", "result", "error", "request", "answer", "conversation"), "my.value"
)


def damaged_value(random, value):
    if isinstance(value, str) and value.startswith(("{", "[")):
        if random.random() < 0.2:
            return value[: random.randrange(len(value))]
        try:
            document = mutate_document(random, json.loads(value))
        except ValueError:
            return value
        return random.choice([json.dumps, json.dumps, repr, lambda same: same])(document)
    return (
        mutate_document(random, value)
        if value and isinstance(value, dict | list)
        else random.choice(ODD_VALUES)
    )


def damaged_attributes(random, attributes):
    changed = {
        key: damaged_value(random, value) for key, value in attributes.items() if random.random() < 0.25
    }
    if random.random() < 0.3:
        changed[random.choice(KEYS)] = random.choice([*ODD_VALUES, *attributes.values()])
    return attributes | changed


def damaged(random, batch):
    def copy(record, **fields):
        return msgspec.structs.replace(
            record, attributes=damaged_attributes(random, record.attributes), **fields
        )

    return Batch(
        [copy(span, events=[*map(copy, span.events)], lossy=random.random() < 0.1) for span in batch.spans],
        [copy(record, body=damaged_value(random, record.body)) for record in batch.logs],
    )


def assert_storable(events):
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(events), type=list[Event]) == events
    assert msgspec.json.decode(msgspec.json.encode(events), type=list[Event]) == events


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_damaged_capture_gives_one_storable_event_for_each_span(path):
    random = Random(path.parent.name + path.name)
    for batch in batches(path) * 6:
        events = read_batch(damaged(random, batch), MAPPING, ["tenant.id"])
        assert [event.span_id for event in events[: len(batch.spans)]] == [
            span.span_id for span in batch.spans
        ]
        assert_storable(events)
