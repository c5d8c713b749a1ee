"""The command `check`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cleanstretch.cli.options.connection import DEFAULT_DATA, DataOption, PolicyOption, RedactionKeyOption
from cleanstretch.cli.views.check_view import print_runs, result_of
from cleanstretch.cli.views.junit import TestCase, junit_report
from cleanstretch.cli.views.terminal import output, print_json, progress_bar
from cleanstretch.grading.offline import grade, read_sources
from cleanstretch.model.errors import InputError
from cleanstretch.model.receipt import Receipt

_NO_RUNS = "The input holds no run: no agent, model or tool span, and no transcript."


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    JUNIT = "junit"


def check(
    files: Annotated[
        list[Path], typer.Argument(help="OTLP files, transcripts, folders of them, or - for standard input.")
    ],
    policy: PolicyOption = None,
    agent: Annotated[str | None, typer.Option(help="The policy entry to use for all input.")] = None,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.TEXT,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show every run with its calls, however many there are.")
    ] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Also add the runs to the ledger in --data.")
    ] = False,
    environment: Annotated[str, typer.Option(help="With --record: for runs that name none.")] = "eval",
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "-j",
            min=1,
            max=256,
            metavar="N",
            help="Processes that grade. By default, one for each core if the input is large.",
        ),
    ] = None,
    data: DataOption = DEFAULT_DATA,
    redaction_key: RedactionKeyOption = None,
) -> None:
    """Grade recorded runs. Exits 0 if every path passes, 1 if one fails, crashes or is unknown, 2 on bad input."""
    paths: Counter[str] = Counter()

    def tallied(receipts: Iterable[Receipt]) -> Iterator[Receipt]:
        for receipt in receipts:
            paths[result_of(receipt)] += 1
            yield receipt
        if not paths:
            raise InputError(_NO_RUNS)

    with progress_bar("Reading") as on_progress:
        inputs = read_sources(files, on_progress)
        if record:
            from cleanstretch.ledger import backfill
            from cleanstretch.ledger.context import open_folder

            context = open_folder(data, policy, create=True, redaction_key=redaction_key)
            receipts = tallied(backfill.record(context, inputs, agent, environment, jobs))
        else:
            key = redaction_key.encode() if redaction_key else None
            receipts = tallied(grade(inputs, policy, agent=agent, redaction_key=key, jobs=jobs))
        if format is Format.JSON:
            for receipt in receipts:
                print_json(receipt)
        elif format is Format.JUNIT:
            print(junit_report("cleanstretch", map(_test_case, receipts)))
        else:
            print_runs(output(), receipts, verbose=verbose, has_policy=policy is not None or record)
    raise typer.Exit(1 if paths["fail"] or paths["unknown"] else 0)


def _test_case(receipt: Receipt) -> TestCase:
    case = TestCase(receipt.agent, receipt.run_id, seconds=max(receipt.end_ns - receipt.start_ns, 0) / 1e9)
    if result_of(receipt) == "pass":
        return case
    failing = [finding for finding in receipt.findings if finding.fails_path]
    lines = [f"{finding.detector} ({finding.severity}): {finding.message}" for finding in failing]
    lines += [f"unchecked {gap.detector}: {gap.reason} {gap.remedy}" for gap in receipt.unchecked]
    lines += ["The run crashed: its top span ended in an error."] * receipt.crashed
    causes = [*dict.fromkeys(finding.detector for finding in failing), *["crashed"] * receipt.crashed]
    message = ", ".join(causes) or "path unknown"
    return case._replace(result="failure", message=message, detail="\n".join(lines))
