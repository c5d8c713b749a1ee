"""A judge's answers and its calibration, for a terminal."""

from rich.console import Console
from rich.table import Table

from cleanstretch.cli.views.terminal import plain
from cleanstretch.evals.judge.agreement import ENOUGH_KAPPA, ENOUGH_OF_EACH, ENOUGH_RUNS, Calibration, Rate
from cleanstretch.evals.judge.prompt import QUESTIONS
from cleanstretch.evals.judge.run import JudgeRun
from cleanstretch.evals.judge.sample import Draw
from cleanstretch.ledger.tables.judgments import JudgedStep
from cleanstretch.model import limits
from cleanstretch.model.plurals import counted
from cleanstretch.server.api.judge import Opinions


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def print_judge_run(console: Console, drawn: Draw, judge_run: JudgeRun) -> None:
    if drawn.population or drawn.labelled:
        newest = f", among the newest {limits.JUDGE_POPULATION:,}" if drawn.newest_only else ""
        _say(
            console,
            f"Drew {drawn.sampled:,} of {counted(drawn.population, 'run')}{newest}, "
            f"after {drawn.labelled:,} that reviewers have labelled.",
        )
    elif not (drawn.run_ids or drawn.already_judged):
        _say(console, "No closed run with a call matches.")
    for judgment in judge_run.judgments:
        doubted = [step for step in judgment.steps if "no" in step.answers.values()]
        if judgment.unusable:
            _say(console, f"{judgment.run_id}  unusable: {judgment.unusable}", "yellow")
        elif doubted:
            _say(console, judgment.run_id, "bold")
        for step in doubted:
            _print_step(console, step)
    for word, runs in (("no reply", judge_run.failed), ("skipped", judge_run.skipped)):
        for one in runs:
            _say(console, f"{one.run_id}  {word}: {one.reason}", "yellow")

    unusable = sum(bool(one.unusable) for one in judge_run.judgments)
    others = {
        "unusable": unusable,
        "with no reply": len(judge_run.failed),
        "skipped": len(judge_run.skipped),
        "judged before": drawn.already_judged,
        "not reached": judge_run.left,
    }
    rest = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    _say(console, f"{counted(len(judge_run.judgments) - unusable, 'run')} judged{rest}.")
    tokens = (
        f", {judge_run.input_tokens:,} tokens in and {judge_run.output_tokens:,} out"
        if judge_run.input_tokens
        else ""
    )
    _say(console, f"Used {judge_run.calls:,} of {counted(judge_run.max_calls, 'call')}{tokens}.")
    if judge_run.stopped:
        _say(console, f"Stopped: {judge_run.stopped}", "red")
    elif judge_run.left:
        _say(console, "The budget is spent. Run it again to go on.")


def print_opinions(console: Console, found: Opinions, judges: list[Calibration]) -> None:
    _say(console, found.run_id, "bold")
    if not found.opinions:
        _say(console, "It has not been judged.")
    calibrated = {(one.model, one.prompt_version) for one in judges if one.calibrated}
    for opinion in found.opinions:
        judgment = opinion.judgment
        standing = "calibrated" if judgment.judge in calibrated else "uncalibrated"
        changed = "" if opinion.current else " The run has changed since."
        _say(
            console,
            f"{judgment.model}, prompt {judgment.prompt_version} ({standing}), "
            f"on revision {judgment.revision}.{changed}",
        )
        if judgment.unusable:
            _say(console, f"  unusable: {judgment.unusable}", "yellow")
        else:
            for step in judgment.steps:
                _print_step(console, step)


def _print_step(console: Console, step: JudgedStep) -> None:
    parts = [
        f"{answer} to {', '.join(questions)}"
        for answer in ("no", "unknown")
        if (questions := [question for question, given in step.answers.items() if given == answer])
    ]
    _say(console, f"  step {step.step} {step.tool}: {'; '.join(parts) or 'yes to all'}")
    if step.reason:
        _say(console, f"    {step.reason}", "dim")


def print_calibration(console: Console, judge: Calibration) -> None:
    runs = f"{counted(judge.runs, 'run')}, {judge.unusable:,} unusable"
    _say(console, f"{judge.model}, prompt {judge.prompt_version}: {runs}", "bold")
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("question", "said no", "agreed (95%)", "kappa", "bad caught", "false alarms", "standing"):
        table.add_column(heading, overflow="fold", no_wrap=heading == "question")
    for row in judge.questions:
        table.add_row(
            row.question,
            f"{row.answers['no']:,}/{sum(row.answers.values()):,}",
            _rate(row.agreed, with_interval=True),
            "-" if row.kappa is None else f"{row.kappa:.2f}",
            _rate(row.caught),
            _rate(row.false_alarms),
            row.standing.replace("_", " "),
        )
    console.print(table)
    if judge.calibrated:
        _say(console, "Calibrated against reviewers' labels on all five questions. It changes no verdict.")
        return
    _say(console, "Uncalibrated: do not rely on these answers. They change no verdict.", "yellow")
    standings = [row.standing for row in judge.questions if row.question in QUESTIONS]
    if lacking := standings.count("too_few_labels"):
        _say(
            console,
            f"  Too few labels for {counted(lacking, 'question')}: each needs {ENOUGH_RUNS} labelled runs, "
            f"with {ENOUGH_OF_EACH} steps marked good and {ENOUGH_OF_EACH} marked bad.",
        )
    if poor := standings.count("disagrees"):
        _say(
            console,
            f"  It disagrees with reviewers on {counted(poor, 'question')}: kappa is under {ENOUGH_KAPPA}.",
        )


def _rate(rate: Rate, *, with_interval: bool = False) -> str:
    if rate.interval is None:
        return "-"
    text = f"{rate.count:,}/{rate.of:,} {rate.count / rate.of:.0%}"
    return f"{text} ({rate.interval[0] * 100:.0f}-{rate.interval[1]:.0%})" if with_interval else text
