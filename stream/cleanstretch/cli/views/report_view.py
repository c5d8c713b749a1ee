"""A report for a terminal, and as Markdown for a post."""

from collections.abc import Callable, Iterator
from urllib.parse import quote

from rich.console import Console
from rich.table import Table

from cleanstretch.cli.views.terminal import escaped, plain
from cleanstretch.evals.report import wording
from cleanstretch.evals.report.figures import Estimate, RankedCause, Report, Side
from cleanstretch.evals.report.wording import Amounts
from cleanstretch.model.plurals import counted

Quoting = Callable[[str], str]
"""Makes text from a trace safe to show."""

_BARS = "▁▂▃▄▅▆▇█"
_TONES = {"better": "green", "worse": "red"}


def print_report(console: Console, report: Report) -> None:
    for number, line in enumerate(_heading(report, str)):
        console.print(plain(line, "" if number else "bold"))
    if not (report.current.runs or report.baseline.runs):
        return
    header, *rows = _figures(report)
    table = Table(*header, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*row[:-1], plain(row[-1], _TONES.get(row[-1], "dim")))
    console.print("", table, sep="")
    for title, causes in _lists(report):
        console.print(f"\n{title}", style="bold")
        for rank, cause in enumerate(causes, 1):
            console.print(plain(f"{rank:>2}. {_counts(cause, report, str)}  {_trend(cause)}"), soft_wrap=True)
            console.print(plain(f"    {cause.summary}"), soft_wrap=True)
            for example in cause.examples[:1]:
                console.print(plain(f"    Such as {example.run_id}", "dim"), soft_wrap=True)
    console.print()
    for note in _notes(report, str):
        console.print(plain(note, "dim"))


def markdown(report: Report, url: str | None) -> Iterator[str]:
    """Its lines. With a server's `url`, examples are links."""
    title, *rest = _heading(report, _code)
    yield from (f"# {title}", "", *rest)
    if not (report.current.runs or report.baseline.runs):
        return
    header, *rows = _figures(report)
    yield ""
    yield from (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
    for title, causes in _lists(report):
        yield from ("", f"## {title}", "")
        for rank, cause in enumerate(causes, 1):
            yield f"{rank}. {_counts(cause, report, _code)} {_trend(cause)}"
            yield f"    - {_code(cause.summary)}"
            if runs := [example.run_id for example in cause.examples]:
                links = (f"[run {n}]({url}/runs/{quote(run, safe='')})" for n, run in enumerate(runs, 1))
                yield f"    - Such as {', '.join(links) if url else _code(runs[0])}"
    for note in _notes(report, _code):
        yield from ("", note)


def _code(text: str) -> str:
    """In a code span nothing is a link, a picture or a mention."""
    return "`" + (escaped(text).replace("`", "'") or " ") + "`"


def _heading(report: Report, quoted: Quoting) -> Iterator[str]:
    def side(one: Side) -> str:
        release = f" of {quoted(one.release)}" if one.release else ""
        return f"{counted(one.runs, 'run')}{release} ({wording.days(one)})"

    where = f" in {quoted(report.environment)}" if report.environment else ""
    yield f"Report on {quoted(report.agent) if report.agent else 'all agents'}{where}"
    yield f"{side(report.current)}, against {side(report.baseline)}."


def _figures(report: Report) -> Iterator[list[str]]:
    amounts = Amounts(report)

    def cell(name: str, estimate: Estimate | None) -> str:
        interval = amounts.interval(name, estimate)
        return amounts.value(name, estimate) + (interval and f" ({interval})")

    yield ["", *(("Release", "Against") if report.compares_releases else ("Now", "Before")), "Change", ""]
    for one in report.figures:
        sides = cell(one.name, one.current), cell(one.name, one.baseline)
        yield [wording.TITLES[one.name], *sides, amounts.change(one), wording.verdict(one)]


def _lists(report: Report) -> list[tuple[str, list[RankedCause]]]:
    lists = ("Findings", report.findings), ("Crashes", report.crashes), ("Unknown runs", report.unknown)
    return [(f"{title}, by cause", causes) for title, causes in lists if causes]


def _counts(cause: RankedCause, report: Report, quoted: Quoting) -> str:
    severity, moved = cause.severity and f" ({cause.severity})", wording.movement(cause, report)
    counts = f"{counted(cause.runs, 'run')}, against {cause.baseline_runs:,}{moved and f' ({moved})'}"
    return f"{quoted(wording.cause_title(cause))}{severity}: {counts}"


def _trend(cause: RankedCause) -> str:
    """A day with any run stands above one with none."""
    most = max(cause.trend)
    return "".join(_BARS[-(runs * (len(_BARS) - 1) // -most)] for runs in cause.trend)


def _notes(report: Report, quoted: Quoting) -> Iterator[str]:
    if report.more_causes:
        yield f"Left out: {counted(report.more_causes, 'rarer cause')}."
    if unpriced := Amounts(report).unpriced:
        yield f"No price is known for {', '.join(map(quoted, unpriced))}. Add it under `gate.prices` in the policy."
    if not report.compares_releases and len(report.releases) > 1:
        releases = ", ".join(map(quoted, report.releases[:5]))
        yield f"The latest releases, for `--release` and `--against`: {releases}."
    yield wording.METHOD
