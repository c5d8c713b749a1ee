"""`gen_ai.evaluation.result` events as checks of the outcome."""

from typing import Any

from cleanstretch.ingest.dialects.values import as_name, as_number, as_word, encodable
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.limits import ERROR_CHARACTERS
from cleanstretch_detectors.run import Check

EVALUATION = "gen_ai.evaluation.result"

_LABELS = {
    **dict.fromkeys(("pass", "passed", "success", "succeeded", "ok", "correct", "true", "yes"), True),
    **dict.fromkeys(("fail", "failed", "failure", "incorrect", "false", "no"), False),
}


def read_check(attributes: Attributes, time: int) -> Check | None:
    """None for a graded score, such as a relevance of 0.7, which says nothing of the end state."""
    detail = attributes.get("gen_ai.evaluation.explanation")
    if error := as_name(attributes.get("error.type")):
        passed, detail = None, detail or error
    else:
        passed = _verdict(attributes.get("gen_ai.evaluation.score.label"))
        if passed is None:
            passed = _verdict(attributes.get("gen_ai.evaluation.score.value"))
        if passed is None:
            return None
    return Check(
        name=as_name(attributes.get("gen_ai.evaluation.name")) or "evaluation",
        passed=passed,
        detail=encodable(detail[:ERROR_CHARACTERS]) if type(detail) is str else "",
        tool=as_name(attributes.get("cleanstretch.tool")),
        at=time,
    )


def _verdict(value: Any) -> bool | None:
    number = as_number(value)
    return bool(number) if number in (0, 1) else _LABELS.get(as_word(value))
