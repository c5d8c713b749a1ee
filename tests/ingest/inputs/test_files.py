import gzip
import io
import json
import sys
from contextlib import suppress
from random import Random

import pytest

from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ingest.inputs.transcripts import Transcript
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError
from tests.support.mutations import mutate_bytes
from tests.support.otlp_requests import as_json, as_protobuf, log, logs, span, traces

FUZZ_ROUNDS = 25
REQUESTS = [traces(span(name="é")), logs(log(eventName="two")), traces(span(name="three"))]
NAMES = ["é", "two", "three"]
CHATS = [{"id": name, "messages": [{"role": "user", "content": "Hi"}]} for name in NAMES]
LINE = as_json(REQUESTS[0]) + b"\n"


def json_layouts(documents):
    lines = [json.dumps(document, ensure_ascii=False) for document in documents]
    return {
        "lines": "\n".join(lines),
        "windows": "\ufeff" + "\r\n".join(lines) + "\r\n",
        "blank lines": "\n\n" + "\n \n".join(lines) + "\n\n",
        "joined files": "".join(f"\ufeff{line}\n" for line in lines),
        "no separator": "".join(lines),
        "indented": "\n".join(json.dumps(document, indent=2) for document in documents),
        "array": json.dumps(documents),
        "indented array": json.dumps(documents, indent=0),
    }


BODIES = [as_protobuf(request) for request in REQUESTS]
LAYOUTS = {
    **{f"otlp {name}": text.encode() for name, text in json_layouts(REQUESTS).items()},
    **{f"chat {name}": text.encode() for name, text in json_layouts(CHATS).items()},
    "protobuf": b"".join(BODIES),
    "protobuf with lengths": b"".join(len(body).to_bytes(4) + body for body in BODIES),
}


def names(*paths):
    return [
        item.id if isinstance(item, Transcript) else (item.spans or item.logs)[0].name
        for item in read_inputs(paths)
    ]


@pytest.fixture
def write(tmp_path):
    def write(content, name="runs.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path

    return write


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_plain_gzipped_and_piped(write, monkeypatch, layout):
    content = LAYOUTS[layout]
    assert names(write(content, "runs")) == NAMES
    assert names(write(gzip.compress(content), "RUNS.GZ")) == NAMES
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(content))))
    assert names("-") == NAMES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("layout", ["otlp lines", "otlp array", "chat indented", "chat joined files"])
def test_wide_text_as_windows_saves_it(write, tmp_path, layout, encoding):
    write(LAYOUTS[layout].decode().replace("Hi", "Привет").encode(encoding), "runs.1")
    assert names(tmp_path) == NAMES


def test_protobuf_that_starts_like_json(write):
    body = next(body for n in range(99) if (body := as_protobuf(traces(span(name="x" * n))))[:2] == b"\n{")
    assert names(write(body))[0].startswith("x")


def test_a_folder_is_read_in_order_and_by_content(write, tmp_path):
    write(as_json(traces(span(name="1"))), "a/x.JSON")
    write(gzip.compress(as_protobuf(traces(span(name="2")))), "b.PB.gz")
    write(as_json(traces(span(name="3"))), "c.json.1")
    write(as_protobuf(traces(span(name="4"))), "d.dump")
    write(as_json({"meta": "x" * 100_000, **CHATS[1]}), "e.json")
    write(b'{"clean": {"runs": 1}}', "expected.json")
    write(b'Each line has "resourceSpans": [...]', "NOTES.md")
    write(b"\0\5\x16\7", "._b.PB")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert names(tmp_path, tmp_path / "e.json") == ["1", "2", "3", "4", "two"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("jaeger.json", b'{"data": [{"spans": [{"spanID": "1"}]}]}', "neither OTLP/JSON"),
        ("runs.json.1", b' [\n{"id": 1, "messages": 1}]', "messages"),
        ("wide.json", LINE.decode().encode("utf-16") + b"\n", "starts as UTF-16"),
        ("runs.tar.gz", b"", "unpack it"),
        ("runs.pb", b"junk", "not valid JSON"),
    ],
)
def test_a_folder_never_passes_over_what_might_hold_runs(write, tmp_path, name, content, cause):
    write(content, name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        names(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LINE + b"\n{oops}\n" + LINE, "line 3: not valid JSON: .* column 2"),
        (LINE + LINE[:18] + b"\n" + LINE * 2, "line 2: not valid JSON"),
        (LINE + b'{"resourceSpans": [\n\n', "line 2: .* cut short"),
        (b'\n{\n "id": 1,\n oops\n}', "line 2: .* at line 4, column 2"),
        (LINE + b'{"name": "x"}', "line 2: this is neither"),
        (b'[{"id": 1}]', "line 1, item 1: it has an `id` but no `messages`"),
        (LINE + as_json(traces(span(spanId=""))), "line 2: a span's id"),
        (b'{"id": "\xe9"}', "line 1: .* UTF-8"),
        (b"[" * 100_000, "line 1: .* nested too deeply"),
        (b"9" * 100_000, "line 1: .* too many digits"),
        (BODIES[0] + BODIES[0][:-1], f"byte {len(BODIES[0])}: .* cut short"),
        (as_protobuf(traces(span(traceId=""))), "byte 0: a span's trace id"),
        (gzip.compress(LINE)[:-9], "the gzip data is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_the_place_and_the_cause(write, content, cause):
    with pytest.raises(InputError, match=f"runs.jsonl: {cause}"):
        names(write(content))


def test_a_missing_file_is_found_before_any_is_read(write, tmp_path):
    with pytest.raises(InputError, match=r"none\.pb: No such file"):
        next(read_inputs([write(LINE), tmp_path / "none.pb"]))


def test_metrics_among_the_collector_s_lines_are_passed_over(write):
    assert names(write(b'{"resourceMetrics": []}\n' + LINE)) == ["é"]


@pytest.mark.parametrize("layout", ["otlp lines", "otlp indented", "protobuf"])
def test_a_document_past_the_limit(write, monkeypatch, layout):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 60)
    with pytest.raises(TooLargeError):
        names(write(LAYOUTS[layout]))


@pytest.mark.parametrize("layout", ["otlp lines", "chat indented", "protobuf"])
def test_a_long_file_is_streamed_with_progress(write, layout):
    content = (LAYOUTS[layout] + (b"" if layout == "protobuf" else b"\n")) * 1000
    progress = []
    items = read_inputs([write(content)], lambda done, total: progress.append(done / total))
    assert sum(1 for _ in items) == 3000
    assert (progress == sorted(progress), progress[0] < 0.5, progress[-1]) == (True, True, 1)


def test_damaged_files_are_read_or_refused(write):
    random = Random(1)
    read = 0
    for content in [*LAYOUTS.values(), gzip.compress(LINE, mtime=0)] * FUZZ_ROUNDS:
        with suppress(InputError):
            list(read_inputs([write(mutate_bytes(random, content))]))
            read += 1
    assert 0 < read < FUZZ_ROUNDS * len(LAYOUTS)
