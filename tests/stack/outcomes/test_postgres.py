import pytest

from cleanstretch.server.probes.records import ProbeError
from cleanstretch.server.probes.sql_target import query_rows
from tests.support.pipeline import Pipeline
from tests.support.probing import creating, policy_with, probed

PROBE = {
    "sql": "SELECT * FROM refunds WHERE request = :r AND note NOT LIKE '%:void%' AND :r::text != ''",
    "values": {"r": "arguments.request"},
    "equals": {"paid": True, "day": "2026-01-02", "details.by": "card"},
    "matches": {"amount": "arguments.amount"},
}


@pytest.fixture(scope="module")
def url(postgres):
    with postgres.connect() as connection:
        connection.execute(
            """CREATE TABLE refunds (request text, amount numeric, paid bool DEFAULT true, note text DEFAULT '',
                day date DEFAULT '2026-01-02', details jsonb DEFAULT '{"by": "card"}', id serial);
            INSERT INTO refunds VALUES ('7', 12.50), ('twice', 12.50), ('twice', 12.50), ('less', 3)"""
        )
    return postgres.url


@pytest.mark.parametrize(
    ("request_id", "outcome"),
    [(7, "pass"), ("none", "fail"), ("twice", "fail"), ("less", "fail"), ("x' OR request = '7", "fail")],
)
def test_rows_decide_the_outcome(tmp_path, monkeypatch, url, request_id, outcome):
    monkeypatch.setenv("REFUNDS_URL", url)
    pipeline = Pipeline.in_folder(tmp_path, policy_with({"url": "${REFUNDS_URL}"}, PROBE))
    assert probed(pipeline, creating(request_id, arguments={"amount": 12.5})).outcome == outcome


@pytest.mark.parametrize(
    "statement",
    [
        "WITH gone AS (DELETE FROM refunds RETURNING 1) SELECT * FROM gone",
        "SELECT nextval('refunds_id_seq')",
        "COMMIT; DELETE FROM refunds",
    ],
)
async def test_even_a_superuser_cannot_write(url, statement):
    with pytest.raises(ProbeError, match=r"read-only|multiple commands"):
        await query_rows(url, statement, {}, 5)
    assert await query_rows(url, "SELECT count(*) FROM refunds WHERE id > :id", {"id": 0}, 5) == [
        {"count": 4}
    ]


async def test_rows_and_time_are_bounded(url):
    with pytest.raises(ProbeError, match="past the limit"):
        await query_rows(url, "SELECT generate_series(1, 100000000)", {}, 30)
    with pytest.raises(TimeoutError):
        await query_rows(url, "SELECT pg_sleep(30)", {}, 0.2)


async def test_an_error_quotes_neither_the_url_nor_the_data(url):
    with pytest.raises(ProbeError, match=r"^Connecting to PostgreSQL failed with OperationalError\.$"):
        await query_rows(url + "_missing", "SELECT 1", {}, 5)
    with pytest.raises(ProbeError, match=r"^PostgreSQL said: InvalidTextRepresentation\.$"):
        await query_rows(url, "SELECT request::int FROM refunds", {}, 5)
