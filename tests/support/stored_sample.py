"""`python -m tests.support.stored_sample` saves a ledger of the present format. Never run it after its release."""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from cleanstretch.ledger.context import LEDGER_FILE, open_folder
from cleanstretch.ledger.storage.store import FORMAT, Changes, Table, Tally
from cleanstretch.model.events import Message
from cleanstretch.server.api import operations
from cleanstretch.server.api.operation import Caller
from tests.support.pipeline import DATA, EPOCH, Pipeline
from tests.support.spans import LEAK, POLICY, READ, REFUND, RunBuilder

FORMATS = DATA / "formats"
SAMPLE_POLICY = POLICY.replace("irreversible, verify", "irreversible, rung: notify, verify")


def ask(pipeline, method, path, **fields):
    (operation,) = [one for one in operations() if (one.method, one.path) == (method, path)]
    answer = operation.handle(
        Caller(pipeline.context, "support-lead"), msgspec.convert(fields, operation.request)
    )
    return json.loads(msgspec.json.encode(answer))


def contents(pipeline):
    """What users can read from it, apart from wording that a release is free to change."""
    kept = ("agent", "action", "rung", "stretch")
    return {
        "runs": json.loads(msgspec.json.encode(pipeline.receipts())),
        "ladder": [{key: row[key] for key in kept} for row in ask(pipeline, "GET", "/api/ladder")["actions"]],
        "history": ask(pipeline, "GET", "/api/history"),
        "crossings": ask(pipeline, "GET", "/api/crossings"),
        "labels": ask(pipeline, "GET", "/api/labels"),
    }


def _fill(pipeline):
    runs = []
    for number, calls in enumerate([[LEAK], [REFUND], [READ, REFUND], [READ, REFUND], [READ]]):
        runs.append(
            run := RunBuilder(start=(EPOCH - 3600 + 60 * number) * 10**9, conversation=f"chat-{number}")
        )
        for call in calls:
            run.call(*call)
    for run in runs[:-1]:
        for event in run.end():
            if event.exchange:
                event.exchange.instructions = [Message("system", "You are a support agent.")]
        pipeline.send(run.events)
    pipeline.settle()
    ask(pipeline, "POST", "/api/runs/{run_id}/outcome", run_id=runs[2].run_id, check="refunded", passed=True)
    ask(pipeline, "GET", "/api/sample")
    ask(pipeline, "POST", "/api/runs/{run_id}/labels", run_id=runs[2].run_id, label="good", note="Sound.")
    (leak,) = pipeline.ledger.run(runs[0].run_id).findings
    ask(pipeline, "POST", "/api/reviews", findings=[leak.id], decision="dismissed", reason="A shared table.")
    promotion = {
        "agent": "support-agent",
        "action": "refund_order",
        "reason": "A trial.",
        "rollback": "Revert.",
    }
    ask(pipeline, "POST", "/api/ladder/promotions", **promotion, override=True)
    pipeline.journal(runs[-1].end())  # Left open, as a kill would leave it.


def save(target):
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        sample = Pipeline.in_folder(Path(folder), SAMPLE_POLICY)
        _fill(sample)
        (target / "contents.json").write_text(
            json.dumps({"seconds": sample.now} | contents(sample), indent=1) + "\n"
        )
        sample.context.store.close()
        ledger = (Path(folder) / LEDGER_FILE).read_bytes()
        (target / f"{LEDGER_FILE}.gz").write_bytes(gzip.compress(ledger, mtime=0))


def unpack(saved, folder):
    (folder / LEDGER_FILE).write_bytes(gzip.decompress((saved / f"{LEDGER_FILE}.gz").read_bytes()))


def reopened(saved, folder):
    unpack(saved, folder)
    return Pipeline(open_folder(folder, redaction_key="test key"))


def rows_in(folder):
    """All that a ledger's file holds, as one commit to another store."""
    changes = Changes()
    with closing(sqlite3.connect(folder / LEDGER_FILE)) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            rows = dict(db.execute(f'SELECT key, value FROM "{name}"'))
            if name in list(Tally):
                changes.additions[Tally(name)] = rows
            else:
                changes.writes[Table(name)] = rows
    return changes


def _without_new_fields(found, expected):
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: _without_new_fields(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(_without_new_fields, found, expected))
    return found


def assert_whole_and_carries_on(pipeline, saved):
    expected = json.loads((saved / "contents.json").read_text())
    pipeline.now = expected.pop("seconds")
    assert _without_new_fields(contents(pipeline), expected) == expected

    last = expected["runs"][-1]["run_id"]
    ask(pipeline, "POST", "/api/runs/{run_id}/outcome", run_id=last, check="refunded", passed=False)
    pipeline.settle()
    assert [(run.path, run.outcome, len(run.steps)) for run in pipeline.receipts()[-2:]] == [
        ("pass", "fail", 2),
        ("pass", "unknown", 1),
    ]


if __name__ == "__main__":
    save(FORMATS / str(FORMAT))
