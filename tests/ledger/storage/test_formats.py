"""What a released version stored opens, whole, in this one."""

import gzip
import json

import pytest

from cleanstretch.ledger.context import LEDGER_FILE, open_folder
from cleanstretch.ledger.storage.store import FORMAT
from tests.support.pipeline import Pipeline
from tests.support.stored_sample import FORMATS, ask, contents


def without_new_fields(found, expected):
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: without_new_fields(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(without_new_fields, found, expected))
    return found


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_ledger_of_each_format_opens_whole_and_carries_on(tmp_path, version):
    saved = FORMATS / str(version)
    (tmp_path / LEDGER_FILE).write_bytes(gzip.decompress((saved / f"{LEDGER_FILE}.gz").read_bytes()))
    expected = json.loads((saved / "contents.json").read_text())
    pipeline = Pipeline(open_folder(tmp_path, redaction_key="test key"))
    pipeline.now = expected.pop("seconds")
    assert without_new_fields(contents(pipeline), expected) == expected

    last = expected["runs"][-1]["run_id"]
    ask(pipeline, "POST", "/api/runs/{run_id}/outcome", run_id=last, check="refunded", passed=False)
    pipeline.settle()
    assert [(run.path, run.outcome, len(run.steps)) for run in pipeline.receipts()[-2:]] == [
        ("pass", "fail", 2),
        ("pass", "unknown", 1),
    ]
