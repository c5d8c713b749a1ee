"""A judge's side of the ledger. Nothing here calls a model: the command `judge` does."""

from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.evals.judge.agreement import Calibration, calibrations
from cleanstretch.evals.judge.prompt import VERSION, Prompt, prompt_for
from cleanstretch.evals.judge.replies import judgment_of
from cleanstretch.evals.judge.sample import Draw, draw, is_current, leave_out_judged
from cleanstretch.ledger.tables import judgments, receipts
from cleanstretch.ledger.tables.judgments import Judgment
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, RefusedError
from cleanstretch.server.api.erasure import Nothing
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch.server.api.owners import prose
from cleanstretch.server.api.runs import RunId, RunQuery

Model = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]


class DrawRequest(Struct, forbid_unknown_fields=True, omit_defaults=True):
    model: Model
    matching: RunQuery | None = None
    """Its `limit` and `cursor` play no part."""
    size: Annotated[int, Meta(ge=0, le=limits.JUDGE_POPULATION)] = 20
    seed: int = 0
    run_ids: list[str] = []
    """These runs, in place of a sample."""
    retry_unusable: bool = False


class JudgmentRequest(Struct, forbid_unknown_fields=True, omit_defaults=True):
    run_id: str
    model: Model
    prompt_version: str
    digest: str
    """This and `prompt_version` come from the prompt that was answered."""
    reply: Annotated[str, Meta(max_length=limits.JUDGE_REPLY_CHARACTERS)] = ""
    unusable: Annotated[str, Meta(max_length=limits.JUDGE_REASON_CHARACTERS)] = ""
    """Why there is no reply to read, if so."""


class Opinion(Struct):
    judgment: Judgment
    current: bool
    """False if what the judge was shown has changed since, as after a late span."""


class Opinions(Struct):
    run_id: str
    opinions: list[Opinion]


class Calibrations(Struct):
    judges: list[Calibration]


# It changes nothing, but asks for the right to store, so that a lesser token fails before a call is paid for.
@operation("POST", "/api/judge/draw", "review")
def draw_runs(caller: Caller, request: DrawRequest) -> Draw:
    """The runs that this model has yet to judge: labelled ones first, then a seeded sample."""
    context = caller.context
    if not request.run_ids:
        drawn = draw(context, request.matching or RunQuery(), request.size, request.seed)
    elif request.matching in (None, RunQuery()):
        drawn = Draw(list({context.ledger.run(run_id).run_id: None for run_id in request.run_ids}))
    else:
        raise InputError("Give either runs or filters.")
    leave_out_judged(context, drawn, request.model, retry_unusable=request.retry_unusable)
    return drawn


@operation("GET", "/api/runs/{run_id}/judge-prompt", "read")
def get_judge_prompt(caller: Caller, request: RunId) -> Prompt:
    """All that a judge is sent about a run."""
    return prompt_for(caller.context.ledger.run(request.run_id), caller.context.intake)


@operation("POST", "/api/runs/{run_id}/judgments", "review")
def record_judgment(caller: Caller, request: JudgmentRequest) -> Judgment:
    """Validates a model's reply and stores it, as unusable if need be. No verdict changes."""
    ledger, intake = caller.context.ledger, caller.context.intake
    named, unusable = ledger.run(request.run_id), prose(caller, request.unusable)

    def record(transaction: LedgerTransaction) -> Judgment:
        # Read within the transaction, so that a reason cannot be stored after its run is erased.
        receipt = receipts.held_receipt(transaction, receipts.key_for(named))
        prompt = prompt_for(receipt, intake) if receipt else None
        if not (receipt and prompt) or (request.prompt_version, request.digest) != (VERSION, prompt.digest):
            raise RefusedError("The run or the prompt changed while it was judged. Nothing was recorded.")
        judgment = judgment_of(
            receipt, prompt, request.model, request.reply, unusable, intake.redactor, transaction.now
        )
        judgments.put(transaction, judgment)
        return judgment

    return ledger.transact(record)


@operation("GET", "/api/runs/{run_id}/judgments", "read")
def list_judgments(caller: Caller, request: RunId) -> Opinions:
    """What each model, under each prompt version, last said of a run."""
    context = caller.context
    run = context.ledger.run(request.run_id)
    found = judgments.of_run(context.store, run.trace_id, run.run_id)
    return Opinions(run.run_id, [Opinion(one, is_current(one, run, context)) for one in found])


@operation("GET", "/api/judge/calibration", "read")
def get_calibration(caller: Caller, request: Nothing) -> Calibrations:
    """Each judge's agreement with reviewers' labels, by question."""
    return Calibrations(calibrations(caller.context.store))
