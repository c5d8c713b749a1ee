"""A receipt for people: the run as a table of calls, with each finding beside its call."""

from datetime import UTC, datetime

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cleanstretch.cli.views.terminal import plain
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.finding import Finding
from cleanstretch_detectors.values import as_text, clip

_STYLES = {
    "pass": "green",
    "ok": "green",
    "fail": "bold red",
    "error": "red",
    "denied": "red",
    "stopped": "cyan",
    "line": "bold red",
    "fault": "yellow",
    "unknown": "yellow",
    "note": "dim",
}
_ROWS_SHOWN = 40


def marked(word: str) -> Text:
    return Text(word, _STYLES.get(word, ""))


def started(receipt: Receipt) -> str:
    return (
        f"{datetime.fromtimestamp(receipt.start_ns / 1e9, UTC):%Y-%m-%d %H:%M:%S}" if receipt.start_ns else ""
    )


def headline(receipt: Receipt) -> Text:
    remarks = [
        remark
        for remark, applies in (
            (receipt.combination.replace("_", " "), receipt.combination != "unknown"),
            (f"first failed at {receipt.failed_at}", receipt.failed_at),
            ("still open", receipt.open),
            ("incomplete", not receipt.complete and not receipt.open),
            ("crashed", receipt.crashed),
            ("paused", receipt.paused),
            ("resumed", receipt.resumes),
        )
        if applies
    ]
    return Text.assemble(
        "path ",
        marked(receipt.path),
        ", outcome ",
        marked(receipt.outcome),
        plain(f" ({', '.join(remarks)})" if remarks else ""),
        "  ",
        plain(receipt.agent, "bold"),
        plain("" if receipt.environment == "unknown" else f" in {receipt.environment}"),
        "  ",
        plain(receipt.run_id, "dim"),
    )


def print_receipt(console: Console, receipt: Receipt, *, whole: bool = False) -> None:
    """Unless `whole`, values are cut short, and a long run shows only the calls that findings begin at."""
    console.print(headline(receipt), soft_wrap=True)
    if whole:
        console.print(plain(_details(receipt), "dim"))
    if receipt.steps:
        console.print(_calls(receipt, whole))
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold", no_wrap=True)
    facts.add_column(overflow="fold")
    width = 4000 if whole else 300
    request = next((message.text for message in reversed(receipt.messages) if message.role == "user"), None)
    if whole and request:
        facts.add_row("Request", plain(clip(request, width), lines=True))
    for message in receipt.messages:
        if message.withheld:
            facts.add_row("Withheld", plain(clip(message.text.strip(), width), "dim", lines=whole))
    if receipt.answer is not None:
        facts.add_row("Answer", plain(clip(receipt.answer.strip(), width), lines=whole))
    for finding in receipt.findings:
        if not finding.steps:
            facts.add_row("Finding", _finding(finding, whole))
    for decided in receipt.guard:
        if decided.observed not in (None, "allow"):
            what = f"{decided.observed} for {decided.tool or 'the reply'}"
            facts.add_row(
                "Guard", plain(f"Would have said {what}: {', '.join(decided.detectors) or decided.cause}")
            )
    if receipt.resumes:
        facts.add_row("Resumes", plain(receipt.resumes))
    for run_id in receipt.resumed_by:
        facts.add_row("Resumed by", plain(run_id))
    for step in receipt.proposals:
        facts.add_row("Not run", _call(step, width))
    for check in receipt.checks:
        unresolved = "waiting for" if check.pending else "could not check"
        result = (
            marked("pass" if check.passed else "fail")
            if check.passed is not None
            else Text(unresolved, "yellow")
        )
        facts.add_row(
            "Check", Text.assemble(result, plain(f" {check.name}{check.detail and ': '}{check.detail}"))
        )
    if receipt.checkpoints:
        stages = (Text.assemble(plain(f"{one.name} "), marked(one.outcome)) for one in receipt.checkpoints)
        facts.add_row("Checkpoints", Text(" > ").join(stages))
    by_remedy: dict[str, list[str]] = {}
    for gap in receipt.unchecked:
        by_remedy.setdefault(gap.remedy, []).append(
            gap.reason if gap.detector == "*" else f"{gap.detector}: {gap.reason}"
        )
    for remedy, reasons in by_remedy.items():
        facts.add_row("Unchecked", Text("\n").join([*map(plain, reasons), plain(remedy, "cyan")]))
    for finding in receipt.withdrawn:
        facts.add_row("Withdrawn", plain(f"{finding.detector}: {finding.message}", "dim"))
    for enforcer in sorted({step.tenant_enforced_by for step in receipt.steps} - {""}):
        facts.add_row("Tenancy", plain(f"Not checked here; enforced by {enforcer}."))
    if facts.row_count:
        console.print(Padding(facts, (0, 0, 0, 2), expand=False))


def _details(receipt: Receipt) -> str:
    ended = "not ended after " if receipt.silent_since_ns else ""
    parts = [
        started(receipt) and f"{started(receipt)} UTC",
        receipt.end_ns and f"{ended}{(receipt.end_ns - receipt.start_ns) / 1e9:.2f} s",
        receipt.tokens and f"{receipt.tokens.input + receipt.tokens.output:,} tokens",
        f"release {receipt.release}",
        f"rubric {receipt.rubric_hash}",
        receipt.conversation and f"conversation {receipt.conversation}",
        receipt.revision > 1 and f"revision {receipt.revision}",
    ]
    return " · ".join(str(part) for part in parts if part)


def _finding(finding: Finding, whole: bool) -> Text:
    remarks = [
        finding.observed and "observed only",
        finding.prevented and "prevented by the guard",
        finding.waived and f"waived: {finding.waived}",
        finding.review and f"{finding.review.decision} by {finding.review.by}",
        whole and f"id {finding.id}",
    ]
    aside = "; ".join(str(remark) for remark in remarks if remark)
    return Text.assemble(
        marked(finding.severity),
        " ",
        plain(finding.detector, "bold"),
        plain(f": {finding.message}"),
        plain(f" ({aside})" if aside else "", "dim"),
    )


def _calls(receipt: Receipt, whole: bool) -> Table:
    beside: dict[int, list[Text]] = {}
    anchors = set()
    for finding in receipt.findings:
        if finding.steps:
            anchor = finding.anchor
            anchors.add(anchor)
            for index in finding.steps:
                mention = plain(f"{finding.detector} (see #{anchor})", "dim")
                beside.setdefault(index, []).append(_finding(finding, whole) if index == anchor else mention)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, expand=True, header_style="dim")
    table.add_column("#", justify="right", no_wrap=True, min_width=2)
    table.add_column("Call", ratio=4, overflow="fold")
    table.add_column("Result", ratio=3, overflow="fold")
    if beside:
        table.add_column("Finding", ratio=5, overflow="fold")
    width = 2000 if whole else 110
    left_out = 0
    for step in receipt.steps:
        if not whole and step.index >= _ROWS_SHOWN and step.index not in anchors:
            left_out += 1
            continue
        findings = [Text("\n").join(beside.get(step.index, []))] if beside else []
        table.add_row(str(step.index), _call(step, width), _result(step, width), *findings)
    if left_out:
        table.add_row("", Text(f"and {left_out:,} more calls", "dim"))
    return table


def _call(step: ReceiptStep, width: int) -> Text:
    if "arguments" in step.missing:
        arguments = "(not captured)"
    elif isinstance(step.arguments, dict):
        arguments = ", ".join(f"{name}={as_text(value)}" for name, value in step.arguments.items())
    else:
        arguments = as_text(step.arguments)
    by = plain(f"{step.agent}: " if step.agent else "", "dim")
    remarks = ["draft"] if step.draft else []
    if approval := step.approval:
        remarks.append(f"{approval.decision} by {approval.by}" if approval.by else approval.decision)
    aside = plain(f" ({', '.join(remarks)})" if remarks else "", "cyan")
    return Text.assemble(by, plain(step.tool, "bold"), " ", plain(clip(arguments, width)), aside)


def _result(step: ReceiptStep, width: int) -> Text:
    result = (step.error or "(not captured)") if "result" in step.missing else as_text(step.result)
    # With room after each comma, JSON wraps between fields and not inside them.
    spaced = clip(result, width).replace(',"', ', "')
    return Text.assemble(marked("stopped" if step.stopped else step.status), " ", plain(spaced, "dim"))
