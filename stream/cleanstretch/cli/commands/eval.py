"""The command `eval`."""

import shlex
import signal
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from cleanstretch.cli.options.connection import DEFAULT_DATA, DataOption, PolicyOption, RedactionKeyOption
from cleanstretch.cli.views.terminal import output as console_output
from cleanstretch.cli.views.terminal import plain
from cleanstretch.evals.cases.case import load_cases
from cleanstretch.evals.replay.attempt_trace import TRIAL
from cleanstretch.evals.replay.manifest import ATTEMPTS_FOLDER
from cleanstretch.evals.replay.runner import EvalPlan, Evaluation
from cleanstretch.grading.offline import read_sources
from cleanstretch.ledger.backfill import record as record_runs
from cleanstretch.ledger.context import open_folder
from cleanstretch.model import limits
from cleanstretch.model.plurals import counted
from cleanstretch.model.receipt import Receipt


def eval(
    target: Annotated[str, typer.Argument(help="The agent's function: module:function or file.py:function.")],
    cases: Annotated[list[Path], typer.Argument(help="Case files, or folders of them.")],
    policy: PolicyOption = None,
    trials: Annotated[int, typer.Option(min=1, max=limits.TRIALS, help="Attempts at each case.")] = 3,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="A new folder. By default under eval-runs/."),
    ] = None,
    agent: Annotated[str | None, typer.Option(help="The policy entry to use for all cases.")] = None,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for one attempt.")] = 300,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Attempts at a time.")] = 1,
    real: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL", help="A tool, or a glob, that runs for real. May be repeated."),
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Also add the runs to the ledger in --data, as eval evidence.")
    ] = False,
    data: DataOption = DEFAULT_DATA,
    redaction_key: RedactionKeyOption = None,
) -> None:
    """Run an agent on cases, with its tools in a sandbox. Exits 0 once every attempt is kept: `gate` decides."""
    folder = output or Path("eval-runs", datetime.now(UTC).strftime("%Y%m%d-%H%M%S"))
    plan = EvalPlan(
        target, load_cases(cases), trials, folder, policy, agent, timeout, jobs, tuple(real or ())
    )
    evaluation = Evaluation(plan)
    context = open_folder(data, policy, create=True, redaction_key=redaction_key) if record else None
    console = console_output()
    console.print(f"{counted(len(plan.cases), 'case')}, {counted(trials, 'trial')} of each.")
    passed = []

    def report(receipt: Receipt) -> None:
        passed.append(receipt.path == receipt.outcome == "pass")
        console.print(plain(_line(receipt), "" if passed[-1] else "red"), soft_wrap=True)

    with ExitStack() as stack:
        # A cancelled CI job must end the agent's processes too, as Ctrl-C does.
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        evaluation.run(report)
    console.print(
        f"{sum(passed):,} of {counted(len(passed), 'attempt')} passed on both verdicts.", style="bold"
    )
    if context:
        record_runs(context, read_sources([folder / ATTEMPTS_FOLDER]), agent, "eval")
        console.print(plain(f"Recorded in {data} as eval evidence."), soft_wrap=True)
    console.print(plain(f"For the decision: cleanstretch gate {shlex.quote(str(folder))}"), soft_wrap=True)


def _line(receipt: Receipt) -> str:
    reasons = list(dict.fromkeys(finding.detector for finding in receipt.findings if finding.fails_path))
    reasons += dict.fromkeys(check.detail for check in receipt.checks if not check.passed)
    verdicts = f"path {receipt.path}, outcome {receipt.outcome}"
    return f"  {receipt.case}, trial {receipt.labels[TRIAL]}: {'; '.join([verdicts, *reasons])}"
