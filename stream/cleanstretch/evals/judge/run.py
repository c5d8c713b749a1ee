"""One pass of a judge over a draw of runs. Each judgment is stored before the next call is made."""

from collections.abc import Callable

from msgspec import Struct

from cleanstretch.evals.judge.endpoint import (
    BudgetSpentError,
    Endpoint,
    EndpointError,
    NoReplyError,
    RejectedError,
    Reply,
)
from cleanstretch.evals.judge.prompt import Prompt
from cleanstretch.ledger.tables.judgments import Judgment
from cleanstretch.model.errors import NotFoundError, RefusedError

_FAILURES_IN_A_ROW = 3


class Unjudged(Struct):
    run_id: str
    reason: str


class JudgeRun(Struct):
    judgments: list[Judgment] = []
    failed: list[Unjudged] = []
    """Runs for which the endpoint gave no reply."""
    skipped: list[Unjudged] = []
    """Runs that were too long, or were changed or removed meanwhile."""
    left: int = 0
    """Runs that were not reached."""
    stopped: str = ""
    """Why it gave up on the endpoint, if it did."""
    calls: int = 0
    max_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


def sit(
    run_ids: list[str],
    endpoint: Endpoint,
    prompt_for: Callable[[str], Prompt],
    record: Callable[[Prompt, Reply], Judgment],
    advance: Callable[[int, int], None],
) -> JudgeRun:
    judge_run, in_a_row = JudgeRun(left=len(run_ids), max_calls=endpoint.max_calls), 0
    for done, run_id in enumerate(run_ids, 1):
        try:
            prompt = prompt_for(run_id)
            judge_run.judgments.append(record(prompt, endpoint.ask(prompt)))
            in_a_row = 0
        except (NotFoundError, RefusedError) as error:
            judge_run.skipped.append(Unjudged(run_id, str(error)))
        except NoReplyError as error:
            judge_run.failed.append(Unjudged(run_id, str(error)))
            # Rejected runs come first in every later pass, and must not block the rest.
            in_a_row = 0 if isinstance(error, RejectedError) else in_a_row + 1
        except EndpointError as error:
            judge_run.stopped = str(error)
            break
        except BudgetSpentError:
            break
        judge_run.left -= 1
        advance(done, len(run_ids))
        if in_a_row == _FAILURES_IN_A_ROW:
            judge_run.stopped = f"{in_a_row} runs in a row got no reply."
            break
    judge_run.calls = endpoint.calls
    judge_run.input_tokens, judge_run.output_tokens = endpoint.input_tokens, endpoint.output_tokens
    return judge_run
