"""The list of runs."""

from collections import Counter
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.run_filter import FILTER_FIELDS, SET, RunFilter, parse_filter
from cleanstretch.ledger.tables.run_index import LISTED, find_runs, indexed_values
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch_detectors.finding import Finding

_RUNS_PER_PAGE = 50
_CHOICES = 100
_TABS = 12
_WEIGHT = {"line": 0, "fault": 1, "note": 2}


RunsFields: Any = msgspec.defstruct(
    "RunsFields", [(name, str, "") for name in (*RunFilter.__struct_fields__, "cursor")]
)
"""Every field as it was typed."""


@page("/runs")
def runs_page(visit: Visit, typed: RunsFields) -> View:
    context = visit.caller.context
    wanted = parse_filter(msgspec.structs.asdict(typed))
    found = find_runs(
        context.store, wanted, limit=_RUNS_PER_PAGE, cursor=typed.cursor, redactor=context.intake.redactor
    )
    return View(
        "runs.html",
        {
            "rows": [row_of(run) for run in found.runs],
            "next": found.next,
            "paged": bool(typed.cursor),
            "fields": FILTER_FIELDS,
            "chosen": {
                name: _in_form(value) for name, value in msgspec.structs.asdict(wanted).items() if value
            },
            "choices": {name: indexed_values(context.store, name, _CHOICES) for name in LISTED}
            | {field.name: list(field.choices) for field in FILTER_FIELDS if field.choices}
            | {field.name: [SET] for field in FILTER_FIELDS if field.is_flag},
        },
    )


def _in_form(value: str | bool | datetime) -> str:
    """A browser's field for a time takes no zone."""
    if isinstance(value, bool):
        return SET
    return value if isinstance(value, str) else value.replace(tzinfo=None).isoformat(timespec="seconds")


def environments(context: LedgerContext, *more: str) -> list[str]:
    """Those that have runs, and these, for a row of tabs."""
    names = {*indexed_values(context.store, "environment", _TABS), *more} - {""}
    return sorted(names, key=lambda name: (name != "production", name != "staging", name))


class RunRow(Struct):
    run: Receipt
    request: str
    findings: list[tuple[Finding, int]]
    """One of each kind, with how many there are."""


def gravest_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (not finding.fails_path, _WEIGHT[finding.severity]))


def row_of(run: Receipt) -> RunRow:
    counts = Counter(finding.detector for finding in run.findings)
    first: dict[str, Finding] = {}
    for finding in gravest_first(run.findings):
        first.setdefault(finding.detector, finding)
    return RunRow(run, run.request, [(finding, counts[name]) for name, finding in first.items()])
