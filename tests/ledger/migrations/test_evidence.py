"""A ledger that cleanstretch 0.1 wrote through `tests.support.ladder.Agent`, with the marks that format 2 changes.

Release v0 has two clean refunds, and is carried over to v1. That has, in order: a clean refund, a crash after one,
an edited one, a repeated read, two clean ones (the first with a passed outcome), a note, and a crash before any call.
"""

import gzip

from cleanstretch.ledger.context import LEDGER_FILE, open_folder
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from tests.ledger.evidence.test_recount import assert_projection_is_that_of_the_facts
from tests.support.pipeline import DATA, Pipeline


def unpack_marks(folder):
    (folder / LEDGER_FILE).write_bytes(
        gzip.decompress((DATA / "migrations/format-1-marks.sqlite3.gz").read_bytes())
    )


def assert_marks_are_migrated(pipeline):
    rows = {one.action: one for one in get_ladder.handle(pipeline.caller, LadderQuery()).actions}
    refunds, whole = rows["refund_order"], rows["*"]
    assert (refunds.stretch.runs, whole.stretch.runs, refunds.carried_from) == (2, 3, ["v0"])
    assert (refunds.marks["crashed"], whole.marks["crashed"], whole.marks["neutral"]) == (1, 2, 0)
    assert (refunds.failure_rate.failures, refunds.failure_rate.runs) == (4, 9)
    assert (refunds.checked.failures, refunds.checked.runs) == (4, 9)
    assert len(pipeline.receipts(crashed=True)) == 2
    assert_projection_is_that_of_the_facts(pipeline.context.store)


def test_crashes_become_failures_and_approvals_become_checks(tmp_path):
    unpack_marks(tmp_path)
    assert_marks_are_migrated(Pipeline(open_folder(tmp_path, redaction_key="test key")))
