"""`python -m tests.support.stored_sample` saves a ledger of the present format. Run it once, for a new format."""

import gzip
import json
import tempfile
from pathlib import Path

import msgspec

from cleanstretch.ledger.context import LEDGER_FILE
from cleanstretch.ledger.storage.store import FORMAT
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
        pipeline.send(run.end())
    pipeline.settle()
    ask(pipeline, "POST", "/api/runs/{run_id}/outcome", run_id=runs[2].run_id, check="refunded", passed=True)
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


if __name__ == "__main__":
    (target := FORMATS / str(FORMAT)).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        sample = Pipeline.in_folder(Path(folder), SAMPLE_POLICY)
        _fill(sample)
        (target / "contents.json").write_text(
            json.dumps({"seconds": sample.now} | contents(sample), indent=1) + "\n"
        )
        sample.context.store.close()
        (target / f"{LEDGER_FILE}.gz").write_bytes(gzip.compress((Path(folder) / LEDGER_FILE).read_bytes()))
