import random
from datetime import UTC, datetime

from cleanstretch.ledger.tables import run_index
from cleanstretch.ledger.tables.run_filter import RunFilter
from cleanstretch.ledger.tables.run_index import find_runs, matches
from tests.support.pipeline import Pipeline, detectors
from tests.support.spans import LEAK, MS, POLICY, READ, REFUND, START, RunBuilder


def test_paging_any_filter_gives_what_a_scan_would(tmp_path, monkeypatch):
    monkeypatch.setattr(run_index, "_KEYS_AFTER_A_MISS", 2)
    monkeypatch.setattr(run_index, "_MISSES_PER_PAGE", 3)
    chance = random.Random(1)
    pipeline = Pipeline.in_folder(tmp_path, POLICY)
    for number in range(120):
        who = chance.choice(["support-agent", "support"]), chance.choice(["production", "staging"])
        run = RunBuilder(*who, start=START + number // 2 * 1000 * MS)
        for call in chance.sample([READ, REFUND, LEAK], chance.randrange(3)):
            run.call(*call)
        pipeline.journal(run.end())
    pipeline.settle()
    everything = pipeline.receipts()[::-1]
    assert len(everything) == 120

    def holds(receipt, field, value):
        return {
            "tool": value in [step.tool for step in receipt.steps],
            "q": {"order-a100": True, "A100-refund": False, "select": "run_sql" in str(receipt.steps)}.get(
                value
            ),
            "detector": value in detectors(receipt),
            "since": field == "since" and receipt.start_ns >= value,
            "until": field == "until" and receipt.start_ns < value,
        }.get(field, getattr(receipt, field, None) == value)

    choices = {
        "agent": ["support-agent", "support", "nobody"],
        "environment": ["production", "staging"],
        "q": ["order-a100", "A100-refund", "select"],
        "path": ["pass", "fail"],
        "tool": ["get_order", "run_sql"],
        "detector": ["write_before_verify"],
        "since": [START + 10_000 * MS],
        "until": [START + 50_000 * MS],
    }
    for _ in range(150):
        fields = chance.sample(sorted(choices), chance.randrange(4))
        wanted = {field: chance.choice(choices[field]) for field in fields}
        times = {
            name: datetime.fromtimestamp(wanted[name] / 1e9, UTC) for name in {"since", "until"} & {*wanted}
        }
        run_filter = RunFilter(**wanted | times)
        found, cursor = [], ""
        while cursor is not None:
            limit = chance.randint(1, 30)
            page = find_runs(pipeline.context.store, run_filter, limit=limit, cursor=cursor)
            found, cursor = found + page.runs, page.next
        assert found == [run for run in everything if all(holds(run, *item) for item in wanted.items())]
        assert found == [run for run in everything if matches(run, run_filter)]
