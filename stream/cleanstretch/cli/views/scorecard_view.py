"""The gate's scorecard as text, Markdown and JUnit."""

import re
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from cleanstretch.cli.views.junit import TestCase, junit_report
from cleanstretch.cli.views.terminal import escaped, plain
from cleanstretch.evals.gate.scorecard import Rate, ReleaseSummary, Row, Scorecard, percent
from cleanstretch.model.plurals import counted
from cleanstretch_detectors.values import clip

_DETAILS_SHOWN = 8
_NAME_SHOWN = 60
_WORDS = {"pass": "pass", "hold": "HOLD", "unmeasured": "n/a"}
_STYLES = {"pass": "green", "hold": "bold red", "unmeasured": "dim"}
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$!#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_AUTOLINK = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def _introductions(card: Scorecard) -> Iterator[str]:
    for role, side in (("Candidate", card.candidate), ("Baseline", card.baseline)):
        if side:
            yield f"{role}: {_described(side)}"


def _described(side: ReleaseSummary) -> str:
    releases = ", ".join(release for release in side.releases[:3] if release != "unversioned")
    size = counted(side.attempts, "attempt") + (f" at {counted(side.cases, 'case')}" if side.cases else "")
    powers = ", ".join(f"pass^{k} {percent(share)}" for k, share in side.pass_k.items())
    return "; ".join(filter(None, (releases, size, powers)))


def _details(row: Row) -> list[str]:
    rest = len(row.details) - _DETAILS_SHOWN
    more = [f"And {rest:,} more, which --format json lists."] if rest > 0 else []
    return row.details[:_DETAILS_SHOWN] + more


def _rate(rate: Rate | None, *, interval: bool = False) -> str:
    if rate is None:
        return "-"
    low, high = rate.interval
    return f"{rate.passed}/{rate.attempts}" + (f" ({low * 100:.0f}-{high:.0%})" if interval else "")


def _case_table(card: Scorecard) -> list[list[str]]:
    """The first row holds the headings. Columns with nothing to show are left out."""
    table = [["Case", "Kind", "Completed (95%)", "Baseline", "pass^k", "Clean (95%)", "Baseline"]]
    checked = card.rows[0].status != "unmeasured"
    for score in card.cases:
        k = max(score.pass_k, default=0)
        table.append(
            [
                clip(score.case, _NAME_SHOWN),
                score.kind or "-",
                _rate(score.completion if checked else None, interval=True),
                _rate(score.baseline_completion if checked else None),
                f"{score.pass_k[k]:.0%} (k={k})" if k else "-",
                _rate(score.clean_paths, interval=True),
                _rate(score.baseline_clean_paths),
            ]
        )
    columns = [column for column in zip(*table, strict=True) if set(column[1:]) != {"-"}]
    return [list(row) for row in zip(*columns, strict=True)]


def print_scorecard(console: Console, card: Scorecard) -> None:
    for line in _introductions(card):
        console.print(plain(line), soft_wrap=True)
    headings, *cases = _case_table(card)
    table = Table(*headings, box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    for cells in cases:
        table.add_row(*map(plain, cells))
    console.print()
    console.print(table)
    console.print()
    width = max(len(row.title) for row in card.rows)
    for row in card.rows:
        status = plain(f"{_WORDS[row.status]:<6}", _STYLES[row.status])
        console.print(status + plain(f"{row.title:<{width}}  {row.summary}"), soft_wrap=True)
        for detail in _details(row):
            console.print(plain(f"        - {detail}", "" if row.status == "hold" else "dim"), soft_wrap=True)
    console.print()
    for warning in card.warnings:
        console.print(plain(f"Warning: {warning}", "yellow"), soft_wrap=True)
    console.print(plain(card.statement, "bold"), soft_wrap=True)


def _markdown(text: str) -> str:
    """A word joiner keeps an address or an @name in a trace from becoming a link or a notification."""
    return _AUTOLINK.sub("&#8288;", _MARKUP.sub(lambda found: "\\" + found[0], escaped(text)))


def _markdown_table(table: list[list[str]]) -> list[str]:
    lines = ["| " + " | ".join(cells) + " |" for cells in table]
    return [lines[0], "|" + " --- |" * len(table[0]), *lines[1:], ""]


def as_markdown(card: Scorecard) -> str:
    lines = [
        f"## Release gate: {card.decision}",
        "",
        *(f"- {_markdown(one)}" for one in _introductions(card)),
        "",
    ]
    words = _WORDS | {"hold": "**HOLD**"}
    lines += _markdown_table(
        [
            ["Row", "Result", "Evidence"],
            *([row.title, words[row.status], _markdown(row.summary)] for row in card.rows),
        ]
    )
    for row in card.rows:
        if row.details:
            lines += [f"### {row.title}", "", *(f"- {_markdown(detail)}" for detail in _details(row)), ""]
    lines += ["### Cases", "", *_markdown_table([list(map(_markdown, cells)) for cells in _case_table(card)])]
    if card.warnings:
        lines += ["### Warnings", "", *(f"- {_markdown(warning)}" for warning in card.warnings), ""]
    return "\n".join([*lines, f"**{_markdown(card.statement)}**"])


def as_junit(card: Scorecard) -> str:
    """A row that was not measured is skipped. The last test is the decision, with the cases and warnings."""
    tests = [
        TestCase(
            "gate",
            row.title,
            "failure" if row.status == "hold" else "pass" if row.status == "pass" else "skipped",
            row.summary,
            "\n".join([row.summary, *row.details]),
        )
        for row in card.rows
    ]
    lines = [*_introductions(card), *("\t".join(cells) for cells in _case_table(card))]
    lines += [*(f"Warning: {warning}" for warning in card.warnings), card.statement]
    held = card.decision == "hold"
    tests.append(
        TestCase("gate", "Decision", "failure" if held else "pass", card.statement, "\n".join(lines))
    )
    return junit_report("cleanstretch gate", tests)
