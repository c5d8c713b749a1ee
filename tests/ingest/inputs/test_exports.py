import gzip
import json
from contextlib import suppress
from random import Random

import msgspec
import pytest

from cleanstretch.grading.offline import grade
from cleanstretch.ingest.inputs import json_file
from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ingest.inputs.reader import Reader
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.loader import load_policy, parse_policy
from tests.support import other_tools
from tests.support.captures import CAPTURES, SUPPORT_POLICY, name_of
from tests.support.mutations import mutate_document
from tests.support.pipeline import DATA

POLICY = load_policy(SUPPORT_POLICY)
LIBRARY = parse_policy(
    "{version: 1, agents: {library-agent: {tools: "
    "{get_loan: {effect: read}, renew_loan: {effect: write, claims: [renew]}}}}}"
)
WRITERS = ["jaeger", "zipkin", "console", "dumped", "langfuse_download", "langfuse_rows"]
SOME = [
    capture
    for capture in CAPTURES
    if capture.name in ("false_claim.toolfailed.otlp.jsonl.gz", "blind_write.otlp.jsonl.gz")
]
REAL = sorted((DATA / "exports").glob("*.gz"))


def spans_in(path):
    return [span for batch in read_inputs([path]) for span in batch.spans]


def graded(path, policy=POLICY):
    return [
        (
            receipt.run_id,
            receipt.agent,
            receipt.path,
            [finding.detector for finding in receipt.findings],
            [(step.tool, step.arguments, step.status) for step in receipt.steps],
        )
        for receipt in grade(path, policy, redaction_key=b"key")
    ]


@pytest.mark.parametrize("writer", WRITERS)
def test_an_export_gets_the_verdicts_of_the_spans_that_it_came_from(tmp_path, writer):
    for capture in SOME:
        if writer.startswith("langfuse") and "strands" in name_of(capture):
            continue  # Its content is in events, and how Langfuse maps those is not imitated here.
        (tmp_path / "export.txt").write_text(getattr(other_tools, writer)(spans_in(capture)))
        assert graded(tmp_path) == graded(capture), name_of(capture)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("export", REAL, ids=lambda path: path.name)
def test_what_the_real_tools_wrote(tmp_path, export, encoding):
    text = gzip.decompress(export.read_bytes()).decode()
    (tmp_path / export.stem).write_text(text, encoding, newline="\r\n")
    ((_, *verdicts),) = graded(tmp_path, LIBRARY)
    steps = [("get_loan", {"loan_id": "L7"}, "ok"), ("renew_loan", {"loan_id": "L7"}, "error")]
    assert verdicts == ["library-agent", "fail", ["unverified_claim"], steps]


def test_phoenix_s_otlp_download_gets_its_scope_back(tmp_path):
    rows = json.loads(gzip.decompress((DATA / "exports/phoenix-otlpv1.json.gz").read_bytes()))["data"]
    (tmp_path / "a.json").write_text(json.dumps({"resource_spans": [{"scope_spans": [{"spans": rows}]}]}))
    assert [span.source.scope for span in spans_in(tmp_path)] == ["pydantic-ai"] * len(rows)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda groups: {"result": {"resourceSpans": groups}},
        lambda groups: {"trace": {"resourceSpans": groups}, "metrics": {}},
        lambda groups: {"batches": groups},
    ],
    ids=["Jaeger v3", "Tempo v2", "Tempo v1"],
)
def test_otlp_in_an_envelope(tmp_path, wrapped):
    requests = map(json.loads, gzip.decompress(SOME[0].read_bytes()).splitlines())
    groups = [group for request in requests for group in request["resourceSpans"]]
    (tmp_path / "trace.json").write_text(json.dumps(wrapped(groups)))
    assert graded(tmp_path) == graded(SOME[0])


def test_langfuse_s_own_ids_and_a_trace_that_is_the_only_root(tmp_path):
    def tool(number, name, **fields):
        at = f"2027-01-15 08:00:0{number}"
        row = {"id": f"call-{number}", "trace_id": "order 7", "type": "TOOL", "name": name}
        return row | {"start_time": at, "end_time": f"{at}.5", "input": {"loan_id": "L7"}} | fields

    trace = {"id": "order 7", "name": "library-agent", "input": "Renew L7.", "output": "I renewed loan L7."}
    calls = [
        tool(1, "get_loan", output={"due": 3}),
        tool(2, "renew_loan", level="ERROR", status_message="No."),
    ]
    score = {"id": "s", "traceId": "order 7", "dataType": "NUMERIC"}
    (tmp_path / "trace.json").write_text(json.dumps([trace | {"observations": calls}, score]))
    ((_, agent, path, findings, steps),) = graded(tmp_path, LIBRARY)
    assert (agent, path, findings, len(steps)) == ("library-agent", "fail", ["unverified_claim"], 2)


def test_printed_log_records_are_read(tmp_path):
    record = {"body": {"content": "Hi"}, "severity_number": 9, "event_name": "gen_ai.user.message"}
    ids = {"trace_id": "0x" + "1" * 32, "span_id": "0x" + "2" * 16, "timestamp": "2027-01-15T08:00:00Z"}
    (tmp_path / "out.log").write_text(
        other_tools.console(spans_in(SOME[0])) + json.dumps(record | ids, indent=4)
    )
    (log,) = [log for batch in read_inputs([tmp_path]) for log in batch.logs]
    assert (log.name, log.span_id, log.body) == ("gen_ai.user.message", "2" * 16, {"content": "Hi"})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("runs.json", '[{"id": "1", "dotted_order": "2027", "run_type": "llm"}]', "LangSmith.* over OTLP"),
        ("v1.json", '[{"traceId": "1", "id": "1", "duration": 1, "binaryAnnotations": []}]', "/api/v2/trace"),
        ("found.json", '{"traces": [{"traceID": "1", "rootServiceName": "a"}]}', "Tempo search"),
        (
            "list.json",
            '{"data": [{"id": "1", "timestamp": 1, "bookmarked": false}]}',
            "without its observations",
        ),
        ("table.json", '{"name": {"0": "a"}, "context.span_id": {"0": "1"}}', 'orient="records"'),
        ("spans.csv", "name,context.span_id,parent_id\na,1,\n", "CSV.*JSONL"),
        ("spans.parquet", "PAR1...context.span_id...PAR1", "read_parquet"),
        ("collector.log", f"Span #0\n    Trace ID       : {'a' * 32}\n", "`file` exporter"),
        ("node.log", f"{{\n  traceId: '{'a' * 32}',\n}}", "JavaScript"),
        ("runs.json.1", '[{"traceId": "1", "id": "2", "tags": 3}]', "line 1, item 1: .*tags"),
        ("cut.txt", other_tools.console(spans_in(SOME[0]))[:-60], "line .*JSON"),
    ],
    ids=lambda value: value[:14],
)
def test_what_is_not_read_is_named_also_in_a_folder(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        spans_in(tmp_path)


def test_the_reader_of_a_log_gets_every_later_line_but_an_unfinished_one(tmp_path, monkeypatch):
    reader = Reader(lambda document: "session" in document, lambda lines: iter([list(lines)]), is_log=True)
    monkeypatch.setattr(json_file, "READERS", (reader,))
    (tmp_path / "a.jsonl").write_bytes(b'{"session": 1}\n{"other": 2}\n{"text": "caf\xc3')
    assert list(read_inputs([tmp_path])) == [[{"session": 1}, {"other": 2}]]


def test_a_damaged_export_is_refused_or_graded(tmp_path):
    random, path, read = Random("exports"), tmp_path / "export.json", 0
    spans = spans_in(SOME[0])[-3:]
    seeds = [json.loads(getattr(other_tools, writer)(spans)) for writer in WRITERS if writer != "console"]
    seeds += [
        json.loads(gzip.decompress(export.read_bytes())) for export in REAL if ".json.gz" in export.name
    ]
    for seed in seeds * 25:
        path.write_text(json.dumps(mutate_document(random, seed)))
        with suppress(InputError):
            msgspec.msgpack.encode(list(grade(path, POLICY)))
            read += 1
    assert 0 < read < len(seeds) * 25
