import re
from pathlib import Path

import jsonschema
import pytest
from openapi_spec_validator import validate

from cleanstretch.server.api import operations
from cleanstretch.server.api.openapi import description


async def test_the_served_description_is_valid_and_has_every_operation(site):
    served = await (await site.client.get("/api/openapi.json")).json()
    validate(served)
    entries = {(method, path): one for path, item in served["paths"].items() for method, one in item.items()}
    assert entries.keys() == {(one.method.lower(), one.path) for one in operations()}
    assert all(one["description"] for one in entries.values())


def check(value, schema):
    jsonschema.validate(value, schema | {"components": description()["components"]})


@pytest.mark.parametrize(
    "address",
    [
        "/api/runs?limit=20",
        "/api/runs/{run_id}",
        "/api/ladder",
        "/api/ladder/chart?agent=support-agent&action=refund_order",
        "/api/history",
        "/api/crossings",
        "/api/live",
        "/api/sample",
        "/api/tools",
    ],
)
async def test_answers_are_as_described(filled, address):
    response = await filled.client.get(address.format(run_id=filled.pipeline.receipts()[-1].run_id))
    described = description()["paths"][address.partition("?")[0]]["get"]["responses"][str(response.status)]
    check(await response.json(), described["content"]["application/json"]["schema"])


def test_a_field_of_the_path_is_not_asked_for_in_the_body():
    entry = description()["paths"]["/api/runs/{run_id}/outcome"]["post"]
    body = entry["requestBody"]["content"]["application/json"]["schema"]
    assert [(one["name"], one["in"]) for one in entry["parameters"]] == [("run_id", "path")]
    check({"check": "refunded", "passed": True}, body)
    with pytest.raises(jsonschema.ValidationError, match="passed"):
        check({"check": "refunded"}, body)


def test_the_manual_lists_every_operation_with_its_right():
    manual = (Path(__file__).parents[3] / "docs/reference/api.md").read_text()
    listed = re.findall(r"^\| `(GET|POST) (\S+)` \| (\w+) \|", manual, re.MULTILINE)
    listed.remove(("GET", "/api/otlp", "ingest"))  # It is about the ports, and no operation on a ledger.
    assert sorted(listed) == sorted((one.method, one.path, one.right) for one in operations())
