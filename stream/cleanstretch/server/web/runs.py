"""The list of runs."""

from collections import Counter
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.run_index import indexed_values
from cleanstretch.model.errors import InputError
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.runs import RunQuery, matching_runs
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch_detectors.finding import Finding

_RUNS_PER_PAGE = 50
_CHOICES = 100
_TABS = 12
_NAMED = ("agent", "environment", "release", "detector", "tool")
_WEIGHT = {"line": 0, "fault": 1, "note": 2}


class RunFilters(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    environment: str = ""
    release: str = ""
    path: str = ""
    outcome: str = ""
    detector: str = ""
    tool: str = ""
    since: str = ""
    until: str = ""
    cursor: str = ""


@page("/runs")
def runs_page(visit: Visit, filters: RunFilters) -> View:
    context = visit.caller.context
    chosen = {name: value for name, value in msgspec.to_builtins(filters).items() if name != "cursor"}
    chosen |= {name: _in_utc(name, chosen[name]) for name in ("since", "until") if name in chosen}
    for name in {"path", "outcome"} & chosen.keys():
        chosen[name] = chosen[name].lower()
        if chosen[name] not in ("pass", "fail", "unknown"):
            raise InputError(f"`{name}` must be pass, fail or unknown, not {chosen[name]!r}.")
    query = msgspec.convert(chosen | {"limit": _RUNS_PER_PAGE, "cursor": filters.cursor}, RunQuery)
    found = matching_runs(context, query)
    return View(
        "runs.html",
        {
            "rows": [row_of(run) for run in found.runs],
            "next": found.next,
            "paged": bool(filters.cursor),
            "chosen": chosen,
            "choices": {name: indexed_values(context.store, name, _CHOICES) for name in _NAMED},
        },
    )


def _in_utc(name: str, typed: str) -> str:
    """A browser's field leaves out the seconds and the zone, and a person often the time."""
    try:
        moment = datetime.fromisoformat(typed.strip())
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"`{name}` must be a time such as 2026-03-01T09:30, not {typed!r}.") from None
    return moment.replace(tzinfo=None).isoformat(timespec="seconds")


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


def request_of(run: Receipt) -> str:
    return next((message.text for message in run.messages if message.role == "user"), "")


def row_of(run: Receipt) -> RunRow:
    counts = Counter(finding.detector for finding in run.findings)
    first: dict[str, Finding] = {}
    for finding in gravest_first(run.findings):
        first.setdefault(finding.detector, finding)
    return RunRow(run, request_of(run), [(finding, counts[name]) for name, finding in first.items()])
