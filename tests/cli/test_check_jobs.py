"""`check --jobs` prints what one process does."""

import json
import subprocess

import pytest

from tests.support.captures import SUPPORT_POLICY
from tests.support.exports import POLICY, attributes, refund_request, spans_in
from tests.support.otlp_requests import as_json, as_protobuf
from tests.support.pipeline import DATA
from tests.support.server import PROGRAM


def check(jobs, *arguments, folder=None):
    command = [*PROGRAM, "check", *arguments, "--redaction-key", "key", "--jobs", str(jobs)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=120)
    return done.returncode, done.stdout, done.stderr


def transcript(number):
    return json.dumps({"id": f"t{number}", "messages": [{"role": "user", "content": f"Hello {number}"}]})


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Each of 40 conversations reads an order in one file, and refunds it in another."""
    folder = tmp_path_factory.mktemp("jobs")
    (folder / "policy.yaml").write_text(POLICY)
    reads = [refund_request(100 + at, conversation=f"c{at}") for at in range(40)]
    for at, request in enumerate(reads):
        del spans_in(request)[1]
        # Another id on a step sends the trace to another job than the rest of its conversation.
        spans_in(request)[0]["attributes"] += attributes(
            {"gen_ai.conversation.id": f"step {at}"} if at % 2 else {}
        )
    refunds = [refund_request(200 + at, conversation=f"c{at}", blind=True) for at in range(41)]
    (folder / "reads.jsonl").write_bytes(b"\n".join(map(as_json, reads)))
    (folder / "refunds.pb").write_bytes(b"".join(map(as_protobuf, refunds)))
    (folder / "chats.jsonl").write_text("\n".join(map(transcript, [*range(600), 7])))
    return folder


@pytest.mark.parametrize("format", ["json", "junit", "text"])
def test_conversations_that_span_files_and_repeated_transcripts(inputs, format):
    arguments = ["refunds.pb", "chats.jsonl", "reads.jsonl", "--policy", "policy.yaml", "--format", format]
    code, output, errors = check(3, *arguments, folder=inputs)
    assert (code, output, errors) == check(1, *arguments, folder=inputs)
    if format == "json":
        paths = [json.loads(line)["path"] for line in output.splitlines()]
        assert paths[600:] == ["pass"] * 80 + ["fail"]


def test_real_captures_and_paused_tasks():
    arguments = [
        DATA / "traces" / "strands",
        DATA / "traces-extra",
        "--policy",
        SUPPORT_POLICY,
        "--format",
        "json",
    ]
    alone = check(1, *arguments)
    assert (alone[0], '"paused":true' in alone[1]) == (1, True)
    assert check(2, *arguments) == alone


def test_recorded_runs(inputs, tmp_path):
    arguments = [
        "refunds.pb",
        "reads.jsonl",
        "--policy",
        "policy.yaml",
        "--format",
        "junit",
        "--record",
        "--data",
    ]
    alone, together = (check(jobs, *arguments, tmp_path / str(jobs), folder=inputs) for jobs in (1, 2))
    assert (together, 'tests="81" failures="1"' in alone[1]) == (alone, True)


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [("bad.jsonl", b"{]", "line 1"), ("bad.pb", b"\n\x03\x12\x01\xff", "byte 0")],
)
def test_bad_input_stops_at_the_same_place(inputs, tmp_path, name, content, place):
    (tmp_path / name).write_bytes(content)
    arguments = [inputs / "chats.jsonl", tmp_path / name, "--format", "json"]
    code, output, errors = check(2, *arguments)
    assert (code, output.count("\n"), f"{name}: {place}" in errors) == (2, 600, True)
    assert (code, output, errors) == check(1, *arguments)
