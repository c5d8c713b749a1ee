"""The command `judge`."""

from typing import Annotated, Any

import msgspec
import typer

from cleanstretch.cli.options.connection import (
    DEFAULT_DATA,
    Connection,
    DataOption,
    Format,
    FormatOption,
    TokenOption,
    UrlOption,
    connect,
)
from cleanstretch.cli.options.run_filters import with_run_filters
from cleanstretch.cli.views import judge_view
from cleanstretch.cli.views.terminal import output, print_json, progress_bar
from cleanstretch.evals.judge.endpoint import Endpoint, Reply
from cleanstretch.evals.judge.prompt import Prompt
from cleanstretch.evals.judge.run import sit
from cleanstretch.ledger.tables.judgments import Judgment
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError
from cleanstretch.server.api.erasure import Nothing
from cleanstretch.server.api.judge import (
    DrawRequest,
    JudgmentRequest,
    draw_runs,
    get_calibration,
    get_judge_prompt,
    list_judgments,
    record_judgment,
)
from cleanstretch.server.api.runs import RunId, RunQuery


@with_run_filters
def judge(
    query: RunQuery,
    runs: Annotated[
        list[str] | None, typer.Argument(help="Runs to read back, or to judge in place of a sample.")
    ] = None,
    endpoint: Annotated[
        str,
        typer.Option(
            metavar="URL",
            help="An OpenAI-compatible base address. Its key is read from CLEANSTRETCH_JUDGE_API_KEY.",
        ),
    ] = "",
    model: Annotated[str, typer.Option(help="The endpoint's name for it.")] = "",
    sample: Annotated[
        int, typer.Option(min=0, max=limits.JUDGE_POPULATION, help="Runs to draw, besides labelled ones.")
    ] = 20,
    seed: int = 0,
    max_calls: Annotated[int, typer.Option(min=0, help="Requests in all, retries included.")] = 50,
    timeout: Annotated[float, typer.Option(min=0.01, max=86_400, help="Seconds for one request.")] = 120,
    parameter: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A field of each request. The value null takes it out."),
    ] = None,
    retry_unusable: Annotated[
        bool, typer.Option("--retry-unusable", help="Ask again where the reply was unusable.")
    ] = False,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Ask a model about each step of a sample of runs. Without --endpoint, read back what it said."""
    call, model = connect(data, url, token), model.strip()
    if not endpoint:
        if model or parameter or retry_unusable or query != RunQuery():
            raise InputError("These options choose what to judge, so they need --endpoint.")
        _read_back(call, runs or [], format)
        return
    if not model:
        raise InputError("Say which model judges: give --model.")
    parameters = dict(map(_parameter, parameter or []))
    asked = Endpoint(endpoint, model, max_calls=max_calls, timeout=timeout, parameters=parameters)
    if not _judge(call, asked, DrawRequest(model, query, sample, seed, runs or [], retry_unusable), format):
        raise typer.Exit(1)


def _parameter(given: str) -> tuple[str, Any]:
    name, equals, value = given.partition("=")
    if not (name.strip() and equals):
        raise InputError(f"--parameter takes NAME=VALUE, as in temperature=0, not {given!r}.")
    try:
        return name.strip(), msgspec.json.decode(value)
    except msgspec.DecodeError:
        return name.strip(), value


def _judge(call: Connection, endpoint: Endpoint, request: DrawRequest, format: Format) -> bool:
    """Returns whether every run that was sent got a usable reply."""

    def record(prompt: Prompt, reply: Reply) -> Judgment:
        return call(
            record_judgment,
            JudgmentRequest(prompt.run_id, endpoint.model, prompt.prompt_version, prompt.digest, *reply),
        )

    drawn = call(draw_runs, request)
    with progress_bar("Judging") as advance:
        judge_run = sit(
            drawn.run_ids, endpoint, lambda run: call(get_judge_prompt, RunId(run)), record, advance
        )
    judges = [one for one in call(get_calibration, Nothing()).judges if one.model == endpoint.model]
    if format is Format.JSON:
        print_json({"draw": drawn, **msgspec.structs.asdict(judge_run), "judges": judges})
    else:
        console = output()
        judge_view.print_judge_run(console, drawn, judge_run)
        for calibration in judges:
            console.print()
            judge_view.print_calibration(console, calibration)
    return not (judge_run.failed or judge_run.stopped or any(one.unusable for one in judge_run.judgments))


def _read_back(call: Connection, run_ids: list[str], format: Format) -> None:
    report, console = call(get_calibration, Nothing()), output()
    found = [call(list_judgments, RunId(run_id)) for run_id in run_ids]
    if format is Format.JSON:
        print_json({"runs": found, "judges": report.judges})
    elif found:
        for opinions in found:
            judge_view.print_opinions(console, opinions, report.judges)
    elif report.judges:
        for calibration in report.judges:
            judge_view.print_calibration(console, calibration)
            console.print()
    else:
        console.print("No run has been judged. To begin: cleanstretch judge --endpoint URL --model NAME")
