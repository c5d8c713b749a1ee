"""Turns a model's reply into a judgment. A reply is used whole or not at all."""

import json
from typing import Any, get_args

from cleanstretch.evals.judge.prompt import QUESTIONS, Prompt, step_key
from cleanstretch.ingest.redaction import Redactor
from cleanstretch.ledger.tables.judgments import Answer, JudgedStep, Judgment
from cleanstretch.model import limits
from cleanstretch.model.receipt import Receipt


class _UnusableError(Exception):
    """Its message is stored, so it never quotes the reply."""


def judgment_of(
    receipt: Receipt, prompt: Prompt, model: str, reply: str, unusable: str, redactor: Redactor, now: int
) -> Judgment:
    """`unusable` is what the caller already knows to be wrong with the reply."""
    steps = [JudgedStep(step.index, step.tool, step.span_id or step.call_id) for step in receipt.steps]
    try:
        given = {} if unusable else _validated(reply, [step_key(step.step) for step in steps])
    except _UnusableError as error:
        unusable = str(error)
    for step in () if unusable else steps:
        fields = given[step_key(step.step)]
        step.answers = {question: fields[question] for question in QUESTIONS}
        reason = fields["reason"].encode(errors="replace").decode().strip()  # JSON allows a lone surrogate.
        step.reason = redactor.text(reason)[: limits.JUDGE_REASON_CHARACTERS]
    return Judgment(
        run_id=receipt.run_id,
        trace_id=receipt.trace_id,
        model=model,
        prompt_version=prompt.prompt_version,
        revision=receipt.revision,
        digest=prompt.digest,
        at_ns=now,
        unusable=unusable,
        steps=steps,
    )


def _validated(reply: str, keys: list[str]) -> dict[str, Any]:
    text = reply.strip()
    if text.startswith("```") and text.endswith("```"):  # As models write where no schema is enforced.
        text = text[3:-3].removeprefix("json")
    try:
        given = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        raise _UnusableError("The reply is not JSON.") from None
    if not isinstance(given, dict) or given.keys() != set(keys):
        raise _UnusableError("The reply does not have exactly the run's steps.")
    for key, fields in given.items():
        if not isinstance(fields, dict) or fields.keys() != {"reason", *QUESTIONS}:
            raise _UnusableError(f"The reply's {key} does not have exactly a reason and the five answers.")
        if not isinstance(fields["reason"], str):
            raise _UnusableError(f"The reply's {key} has a reason that is not text.")
        if any(fields[question] not in get_args(Answer) for question in QUESTIONS):
            raise _UnusableError(f"The reply's {key} has an answer other than yes, no or unknown.")
    return given


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _UnusableError("The reply gives a key twice.")
    return fields
