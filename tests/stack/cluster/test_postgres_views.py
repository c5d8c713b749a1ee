"""The views for people's own SQL, and what an erasure leaves in PostgreSQL."""

import re
from contextlib import closing
from datetime import UTC, datetime

import psycopg
import pytest
import zstandard

from cleanstretch.ledger.context import open_ledger
from cleanstretch.ledger.storage.places import Place
from cleanstretch.ledger.storage.store import Table
from tests.stack.parts.cluster import Role, wait_until_graded
from tests.stack.parts.server import DEPLOY
from tests.support import leaks, refunds
from tests.support.exports import refund_request, spans_in
from tests.support.otlp_requests import as_json
from tests.support.pipeline import Pipeline
from tests.support.remains import files_with
from tests.support.stored_sample import ask

VIEWS = ("runs", "steps", "findings", "decisions")


@pytest.fixture
def pipeline(postgres):
    postgres.sql("DROP SCHEMA IF EXISTS cleanstretch CASCADE")
    context = open_ledger(Place.of(postgres.url))
    context.use_policy(refunds.POLICY + "retention: {receipts: 2m, flagged: 5m}", "policy")
    with closing(context.store):
        yield Pipeline(context)


def test_they_show_the_receipts_and_follow_reviews_and_retention(pipeline, postgres):
    refunds.send(pipeline, refunds.refund("nul\x00 \\u0000 é"), refunds.refund("B2", blind=True))
    clean, blind = sorted(pipeline.receipts(), key=lambda run: run.path, reverse=True)
    [(started, *rest)] = postgres.sql(
        "SELECT started_at, run_id, agent, environment, release, outcome, calls FROM cleanstretch.runs "
        "WHERE path = 'pass'"
    )
    assert rest == [clean.run_id, clean.agent, clean.environment, clean.release, "unknown", 2]
    assert started == datetime.fromtimestamp(clean.start_ns / 1e9, UTC)
    query = "SELECT tool, status, arguments ->> 'order_id' FROM cleanstretch.steps WHERE run_id = %s ORDER BY index"
    assert postgres.sql(query, clean.run_id) == [
        (tool, "ok", "nul\ufffd \\u0000 é") for tool in ("get_order", "refund_order")
    ]

    [finding] = blind.findings
    ask(pipeline, "POST", "/api/reviews", findings=[finding.id], decision="confirmed", reason="It\x00 did.")
    assert postgres.sql("SELECT finding_id, run_id, detector, steps, review FROM cleanstretch.findings") == [
        (finding.id, blind.run_id, "write_before_verify", finding.steps, "confirmed")
    ]
    assert postgres.sql("SELECT number, kind, owner, finding_id FROM cleanstretch.decisions ORDER BY 1") == [
        (1, "held", "cleanstretch", finding.id),
        (2, "confirmed", "support-lead", finding.id),
    ]

    def rows():
        return [postgres.sql(f"SELECT count(*) FROM cleanstretch.{view}")[0][0] for view in VIEWS]

    refunds.live_through(pipeline, 3)
    assert rows() == [1, 1, 1, 2]
    refunds.live_through(pipeline, 3)
    assert rows() == [0, 0, 0, 2]


def test_they_cannot_be_written_and_the_manual_names_their_columns(pipeline, postgres):
    page = (DEPLOY.parent / "docs/reference/stores.md").read_text()
    for view in VIEWS:
        with pytest.raises(psycopg.Error, match="cannot delete from view"):
            postgres.sql(f"DELETE FROM cleanstretch.{view}")
        query = "SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position"
        listed = re.search(rf"^\| `{view}` \|.*?\|(.*)", page, re.MULTILINE)[1]
        assert re.findall(r"`(\w+)`", listed) == [name for (name,) in postgres.sql(query, view)]
    postgres.sql("CREATE ROLE analyst")
    postgres.sql(re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1])
    postgres.sql("SET ROLE analyst; SELECT * FROM cleanstretch.steps")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        postgres.sql("SET ROLE analyst; SELECT * FROM cleanstretch.ledger_meta")


def everything_in(postgres):
    """Each row, decompressed, and what the views show, read without the store's help."""
    cells = [
        cell for table in Table for row in postgres.sql(f"TABLE cleanstretch.ledger_{table}") for cell in row
    ]
    parts = [cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells]
    return b"\n".join(
        zstandard.decompress(part) if part.startswith(zstandard.FRAME_HEADER) else part for part in parts
    )


def test_a_redacted_value_reaches_no_row_or_file_and_an_erased_one_leaves(postgres, tmp_path, command):
    postgres.sql("DROP SCHEMA IF EXISTS cleanstretch CASCADE")
    (policy := tmp_path / "policy.yaml").write_text(leaks.POLICY)
    requests = [
        leaks.sensitive_spans(),
        refund_request(2, blind=True, conversation="to-be-erased", order="to-be-erased"),
    ]
    with Role(tmp_path, "serve", ledger=postgres.url, policy=policy, close_grace="100ms") as server:
        assert [server.export(as_json(request)) for request in requests] == [200] * 2
        assert server.export(as_json(leaks.sensitive_logs()), path="/v1/logs") == 200
        wait_until_graded(server, sum(len(spans_in(request)) for request in requests))
        stored = everything_in(postgres)
        assert (b"redacted_" in stored, b"to-be-erased" in stored) == (True, True)
        leaks.assert_free_of_them(stored, "PostgreSQL")

        [(number,)] = postgres.sql("SELECT oid FROM pg_database WHERE datname = current_database()")
        tables = postgres.folder / "data" / "base" / str(number)
        postgres.sql("ANALYZE; CHECKPOINT")
        assert files_with(tables, "to-be-erased")
        erased = command(
            "erase", "--conversation", "to-be-erased", "--apply", "--owner", "dpo", "--url", server.web
        )
        assert "Erased 1 run" in erased[1]
        assert "write-ahead log" in erased[1]
        postgres.sql("CHECKPOINT")
        assert (b"to-be-erased" in everything_in(postgres), files_with(tables, "to-be-erased")) == (
            False,
            set(),
        )
