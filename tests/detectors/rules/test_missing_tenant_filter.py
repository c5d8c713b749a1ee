import pytest
from pydantic import ValidationError

from cleanstretch_detectors.run import Query
from tests.support.scenario import ABSENT, call, grade, rubric_of

NAME = "missing_tenant_filter"
TOOLS = {
    "get": {"effect": "read", "tenant": "argument"},
    "get_org": {"effect": "read", "tenant": "argument", "tenant_key": "scope.org"},
    "fetch": {"effect": "read", "tenant": "result"},
    "guarded": {"effect": "read", "tenant": "enforced", "enforced_by": "row-level security"},
    "run_sql": {"effect": "read", "tenant": "sql", "sql": {"dialect": "postgres"}},
    "orm": {"effect": "read", "tenant": "sql"},
    "plain": {"effect": "read"},
}
ACME = {"tenant_id": "acme"}
UNFILTERED = "SELECT * FROM orders WHERE id = ?"
FILTERED = "SELECT * FROM orders WHERE tenant_id = "


def policy(**tenant):
    return {"tenant": {"key": "tenant_id", **tenant}, "tools": TOOLS}


def verdict(*calls):
    return grade(policy(value="acme"), *calls).verdict(NAME)


@pytest.mark.parametrize(
    "arguments",
    [
        ACME,
        {"filter": {"where": ACME}, "limit": 5},
        {"tenant_id": ["acme"]},
        {"tenant_id": {"$in": ["acme"]}},
        {"orders": [ACME, ACME]},
        {**ACME, "orders": [{"id": 1}]},
        "acme",
    ],
)
def test_confined_arguments(arguments):
    assert verdict(call("get", arguments)) == "clean"


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"note": "tenant_id=acme"},
        *(
            {"tenant_id": value}
            for value in ("globex", "ACME", "", None, "*", [], {}, True, ["acme", "globex"])
        ),
        {"tenant_id": {"$ne": "acme"}},
        {"$not": ACME},
        {"$or": [ACME, {"status": "paid"}]},
        {"or": {**ACME, "status": "paid"}},
        {**ACME, "to": {"tenant_id": "globex"}},
        "A100",
    ],
)
def test_unconfined_arguments(arguments):
    assert verdict(call("get", arguments)) == "found"


@pytest.mark.parametrize(
    "step",
    [
        call("get", ABSENT),
        call("get", '{"tenant_', arguments_truncated=True),
        call("get", {"tenant_id": {"near": "acme"}}),
        call("run_sql", ABSENT),
        call("run_sql", FILTERED + "'acme'", arguments_truncated=True),
        call("run_sql", {"query": FILTERED + "'acme'"}),
        call("orm", {"id": 1}),
        call("fetch", result=ABSENT),
        call("fetch", result={"id": 1}),
    ],
)
def test_missing_data_is_unknown(step):
    assert verdict(step) == "unknown"


def test_a_number_equals_its_text():
    calls = call("get", {"tenant_id": "7"}), call("get", {"tenant_id": 7.0}), call("run_sql", FILTERED + "7")
    assert grade(policy(value=7), *calls).verdict(NAME) == "clean"


def test_a_key_for_one_tool():
    assert verdict(call("get_org", {"scope": {"org": "acme"}})) == "clean"
    assert verdict(call("get_org", ACME)) == "found"


def test_it_is_raised_at_the_call_even_if_that_failed():
    graded = grade(policy(value="acme"), call("run_sql", UNFILTERED, failed=True), call("get", ACME))
    assert (1, NAME) in graded.live
    assert [finding.steps for finding in graded.of(NAME)] == [[0]]


def test_earlier_turns_are_not_graded_again():
    assert verdict(call("get", {}, earlier=True)) == "clean"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"orders": [ACME, ACME]}, "clean"),
        ({"orders": [], "count": 0, "page": 1}, "clean"),
        (None, "clean"),
        ({"orders": [ACME, {"tenant_id": "globex"}]}, "found"),
    ],
)
def test_a_tenant_in_the_result(result, expected):
    assert verdict(call("fetch", {"id": 1}, result)) == expected


def test_the_tenant_attribute():
    rubric = policy(attribute="tenant.id")
    assert grade(rubric, call("get", ACME), tenant="acme").verdict(NAME) == "clean"
    assert grade(rubric, call("get", ACME), tenant="globex").verdict(NAME) == "found"
    assert [gap.cause for gap in grade(rubric, call("get", ACME)).gaps(NAME)] == ["no_tenant"]
    assert grade(rubric, call("get", {})).verdict(NAME) == "found"
    assert grade(rubric, call("run_sql", "SELECT 1")).verdict(NAME) == "clean"


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([call("get", ACME), call("run_sql", FILTERED + "'acme'")], "clean"),
        ([call("get", ACME), call("run_sql", FILTERED + "'globex'")], "found"),
        ([call("run_sql", f"{FILTERED}'a' UNION {FILTERED}'b'")], "found"),
        ([call("get", {"tenant_id": ["acme", "globex"]})], "found"),
        ([call("get", {"tenant_id": "*"})], "found"),
        ([call("get", "A100")], "unknown"),
    ],
)
def test_any_one_tenant(calls, expected):
    assert grade(policy(), *calls).verdict(NAME) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (Query(UNFILTERED, "postgresql"), "found"),
        (Query(FILTERED + "?", "postgresql"), "unknown"),
        (Query(FILTERED + "'?'", "postgresql"), "unknown"),
        (Query(FILTERED + "? AND id = ?", "mysql", {"0": "A100"}), "unknown"),
        (Query(FILTERED + "? AND id = $1", "postgresql", {"0": "A100"}), "unknown"),
        (Query(FILTERED + "$1", "postgresql", {"0": "acme"}), "clean"),
        (Query(FILTERED + "$1", "postgresql", {"0": "globex"}), "found"),
        (Query('SELECT * FROM `orders` WHERE tenant_id = "acme"', "mariadb"), "clean"),
        (Query(UNFILTERED, "postgresql", truncated=True), "unknown"),
        (Query(None, "postgresql"), "unknown"),
        (Query("GET order:1", "redis"), "clean"),
        (Query("COMMIT", "postgresql"), "clean"),
        (Query("SET search_path TO shop", "postgresql"), "clean"),
    ],
)
def test_database_spans(query, expected):
    assert verdict(call("get", ACME, queries=[query])) == expected


@pytest.mark.parametrize(
    ("tool", "expected"),
    [("orm", "found"), ("plain", "found"), ("unlisted", "found"), ("guarded", "clean"), ("fetch", "clean")],
)
def test_whose_database_spans_are_checked(tool, expected):
    assert verdict(call(tool, {"id": 1}, ACME, queries=[Query(UNFILTERED, "sqlite")])) == expected


def test_a_span_that_repeats_the_argument_with_hidden_values_is_no_gap():
    sent = {"sql": FILTERED + "'acme'"}
    assert verdict(call("run_sql", sent, queries=[Query(FILTERED + "?")])) == "clean"
    assert (
        verdict(call("run_sql", sent, queries=[Query("DELETE FROM refunds WHERE tenant_id = ?")]))
        == "unknown"
    )


THROUGH = {"column": "code", "references": "countries.code"}


@pytest.mark.parametrize(
    ("rubric", "words"),
    [
        (policy(value="acme", attribute="tenant.id"), "not both"),
        (policy(tables={"t": {"key": "org", "through": THROUGH}}), "not both"),
        (policy(tables={"t": {"through": {**THROUGH, "references": "orders"}}}), "names no column"),
        (policy(tables={"t": {"through": THROUGH}}, shared_tables=["countries"]), "in `shared_tables`"),
        ({"tools": {"q": {"effect": "read", "sql": {"dialect": "postgress"}}}}, "not a SQL dialect"),
    ],
)
def test_policy_mistakes(rubric, words):
    with pytest.raises(ValidationError, match=words):
        rubric_of(rubric)


MEMORY = """
tenant: {key: user_id, value: u1}
tools:
  search: {effect: read, tenant: argument}
  sql: {effect: read, tenant: sql, sql: {dialect: postgres}}
"""


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ([{"user_id": "u1"}, {"user_id": "u2"}], "found"),
        ({"hits": [{"metadata": {"user_id": "u2"}}]}, "found"),
        ({"content": [{"type": "text", "text": '[{"user_id": "u2"}, {"user_id": "u1"}]'}]}, "found"),
        ([{"user_id": "u1"}, {"user_id": None}, {"text": "shared"}], "clean"),
        ("likes tea", "clean"),
    ],
)
def test_a_filter_that_the_store_ignored(result, expected):
    graded = grade(MEMORY, call("search", {"user_id": "u1"}, result))
    assert graded.verdict("missing_tenant_filter") == expected


def test_a_system_view_says_how_to_allow_it():
    step = call("sql", {"sql": "SELECT query FROM pg_stat_activity"})
    [finding] = grade(MEMORY, step).of("missing_tenant_filter")
    assert finding.message.endswith("add pg_stat_activity to `tenant.shared_tables`.")
    assert grade(MEMORY.replace("u1", "u1, shared_tables: [pg_stat_activity]"), step).path == "pass"


@pytest.mark.parametrize(("where", "expected"), [("", "found"), ("WHERE user_id = 'u1'", "clean")])
def test_sql_that_goes_through_a_shell(where, expected):
    step = call("bash", {"command": f'psql -c "SELECT * FROM notes {where}"'})
    assert grade(MEMORY, step).verdict("missing_tenant_filter") == expected


@pytest.mark.parametrize(
    "rows",
    [
        lambda owner: {"tenantId": owner},
        lambda owner: [{"tenant": {"id": owner}}],
        lambda owner: {"tenant_id": ["acme", owner]},
        lambda owner: {"columns": ["id", "tenant_id"], "rows": [[1, owner]]},
        lambda owner: [["id", "TENANT_ID"], [1, owner]],
        'note,tenant_id\n"a, b",acme\nc,{}\nd,NULL'.format,
        "| id | tenant_id |\n|---|---|\n| 1 | {} |".format,
        " id | tenant_id\n----+----\n  1 | {}\n(1 row)".format,
        '{{"tenant_id": "acme"}}\n{{"tenant_id": "{}"}}'.format,
        "id: 1\ntenant_id: {}\nnote: Set tenant_id: globex to switch.".format,
    ],
)
def test_another_tenants_row_in_any_layout(rows):
    assert [verdict(call("get", ACME, rows(owner))) for owner in ("acme", "globex")] == ["clean", "found"]
