import pytest

from cleanstretch.server.probes.records import ProbeError
from cleanstretch.server.probes.sql_target import query_rows
from tests.support.pipeline import Pipeline
from tests.support.probing import creating, policy_with, probed

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.mark.parametrize(
    ("request_id", "outcome"),
    [("r1", "pass"), ("none", "fail"), ("twice", "fail"), ("moved", "fail"), ("x' OR request = 'r1", "fail")],
)
def test_rows_decide_the_outcome(tmp_path, tickets, request_id, outcome):
    for ticket in (("r1",), ("twice",), ("twice",), ("moved", "HR")):
        tickets.add(*ticket)
    probe = {
        "sql": "SELECT project FROM tickets WHERE request = :r AND title != ':not_one' -- :nor_this",
        "values": {"r": "arguments.request"},
        "equals": {"project": ["OPS", "SRE"]},
    }
    pipeline = Pipeline.in_folder(
        tmp_path / "data", policy_with({"url": f"sqlite:///{tickets.database}"}, probe)
    )
    assert probed(pipeline, creating(request_id)).outcome == outcome


@pytest.mark.parametrize(
    "statement",
    ["WITH x AS (SELECT 1) DELETE FROM tickets", "SELECT 1; DELETE FROM tickets", "PRAGMA user_version = 3"],
)
async def test_it_cannot_write(tickets, statement):
    tickets.add("r1")
    with pytest.raises(ProbeError):
        await query_rows(f"sqlite:///{tickets.database}", statement, {}, 5)
    assert tickets.sql("SELECT request FROM tickets") == [{"request": "r1"}]


async def test_it_can_read_json(tickets):
    rows = await query_rows(f"sqlite:///{tickets.database}", "SELECT value FROM json_each('[4]')", {}, 5)
    assert rows == [{"value": 4}]


async def test_a_missing_file_is_an_error_and_is_not_made(tmp_path):
    with pytest.raises(ProbeError, match="unable to open"):
        await query_rows(f"sqlite:///{tmp_path}/missing?mode=rwc", "SELECT 1", {}, 5)
    assert not list(tmp_path.iterdir())


async def test_rows_and_time_are_bounded(tickets):
    url = f"sqlite:///{tickets.database}"
    with pytest.raises(ProbeError, match="past the limit"):
        await query_rows(url, ENDLESS + "SELECT i FROM n", {}, 30)
    with pytest.raises(TimeoutError):
        await query_rows(url, ENDLESS + "SELECT max(i) FROM n", {}, 0.05)
