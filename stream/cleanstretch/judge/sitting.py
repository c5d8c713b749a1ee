"""One pass of a judge over a draw of runs. Each judgment is stored before the next call is made."""

from collections.abc import Callable

from msgspec import Struct

from cleanstretch.errors import NotFoundError, RefusedError
from cleanstretch.judge.endpoint import (
    BudgetSpentError,
    Endpoint,
    EndpointError,
    NoReplyError,
    RejectedError,
    Reply,
)
from cleanstretch.judge.prompt import Prompt
from cleanstretch.ledger.judgments import Judgment

_FAILURES_IN_A_ROW = 3


class Unjudged(Struct):
    run_id: str
    reason: str


class Sitting(Struct):
    judgments: list[Judgment] = []
    failed: list[Unjudged] = []
    """The endpoint gave no reply."""
    skipped: list[Unjudged] = []
    """Too long, or changed or removed meanwhile."""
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
) -> Sitting:
    sitting, in_a_row = Sitting(left=len(run_ids), max_calls=endpoint.max_calls), 0
    for done, run_id in enumerate(run_ids, 1):
        try:
            prompt = prompt_for(run_id)
            sitting.judgments.append(record(prompt, endpoint.ask(prompt)))
            in_a_row = 0
        except (NotFoundError, RefusedError) as error:
            sitting.skipped.append(Unjudged(run_id, str(error)))
        except NoReplyError as error:
            sitting.failed.append(Unjudged(run_id, str(error)))
            # Rejected runs come first in every later sitting, and must not bar the way to the rest.
            in_a_row = 0 if isinstance(error, RejectedError) else in_a_row + 1
        except EndpointError as error:
            sitting.stopped = str(error)
            break
        except BudgetSpentError:
            break
        sitting.left -= 1
        advance(done, len(run_ids))
        if in_a_row == _FAILURES_IN_A_ROW:
            sitting.stopped = f"{in_a_row} runs in a row got no reply."
            break
    sitting.calls = endpoint.calls
    sitting.input_tokens, sitting.output_tokens = endpoint.input_tokens, endpoint.output_tokens
    return sitting
