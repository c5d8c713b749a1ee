"""Evaluations as checks of the outcome: `gen_ai.evaluation.result` events, and OpenInference's attributes."""

import re
from typing import Any

from cleanstretch.ingest.dialects.indexed import in_order, indexed_lists
from cleanstretch.ingest.dialects.values import as_name, as_number, as_word, encodable
from cleanstretch.ingest.otlp.records import Attributes, Span
from cleanstretch.model.limits import ERROR_CHARACTERS
from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.run import Check

EVALUATION = "gen_ai.evaluation.result"

_LISTS = {f"{scope}{word}s": word for scope in ("", "trace.") for word in ("evaluation", "annotation")}
LISTED = frozenset(f"{prefix}.0.{word}.name" for prefix, word in _LISTS.items())
"""A span with one of these has OpenInference's evaluations."""

_VERDICTS = {"pass": True, "passed": True, "fail": False, "failed": False}
_ANSWERS = {
    **dict.fromkeys(("success", "succeeded", "ok", "correct", "true", "yes"), True),
    **dict.fromkeys(("failure", "incorrect", "false", "no"), False),
}
_QUALITY = re.compile(
    r"(?:ir)?relevan\w+|toxic\w*|hallucinat\w+|faithful\w*|grounded\w*|coheren\w+|fluen\w+|helpful\w*|harm\w*"
    r"|concise\w*|verbos\w+|bias\w*|sentiment|tone|polite\w*|profan\w+|similar\w+|readab\w+|(?:un)?safe\w*|pii"
    r"|jailbreak|injection|moderation|refusal|frustrat\w+|satisfaction|violence|hate\w*|sexual|malicious\w*"
    r"|precision|recall|bleu|rouge\w*|perplexity|latency|cost|quality|rating|stars|feedback|thumbs|topic"
)
_FLAWS = frozenset(
    "violation violations violates leak leaks leaked leakage pii secret secrets error errors wrong incorrect "  # noqa: SIM905
    "flagged risk risky harmful unsafe toxic hallucinated hallucination abuse attack".split()
)
_UNDOING = frozenset(
    "no not zero without free fixed resolved removed cleared rotated created recorded filed reported".split()  # noqa: SIM905
)
_FILLER = re.compile(
    r"answer|response|reply|output|input|context\w*|document|retrieval|prompt|user|content|overall|semantic"
    r"|score|metric|check|eval\w*|judge|llm|guardrail|builtin|detect\w+|leak\w*|is|has|no|non|not|off|on|self"
    r"|contains?|up|down|my|custom|v?\d+"
)


def read_checks(span: Span) -> list[Check]:
    checks = [read_check(each.attributes, each.time) for each in span.events if each.name == EVALUATION]
    if not LISTED.isdisjoint(span.attributes):
        lists = indexed_lists(span.attributes)
        for prefix, word in _LISTS.items():
            for row in in_order(lists.get(prefix)):
                fields = (row.get(f"{word}.{key}") for key in ("name", "label", "score", "explanation"))
                checks.append(_check(*fields, at=span.end))
    return [check for check in checks if check]


def read_check(attributes: Attributes, time: int) -> Check | None:
    fields = (attributes.get(f"gen_ai.evaluation.{key}") for key in ("name", "score.label", "score.value"))
    return _check(*fields, attributes.get("gen_ai.evaluation.explanation"), at=time, more=attributes)


def _check(*fields: Any, at: int, more: Attributes | None = None) -> Check | None:
    """None for an evaluation that says nothing of the end state, such as a relevance of 1."""
    name, label, score, detail = fields
    more = more or {}
    name, tool = as_name(name) or "evaluation", as_name(more.get("cleanstretch.tool"))
    passed = _VERDICTS.get(as_word(label))
    if passed is None and not tool and (_is_about_quality(name) or _names_a_flaw(name)):
        return None
    if error := as_name(more.get("error.type")):
        passed, detail = None, detail or error
    # A label says what the score means, so a score never stands in for a label that is not understood.
    elif (passed := _verdict(score if label in (None, "") else label)) is None:
        return None
    return Check(
        name=name,
        passed=passed,
        detail=encodable(detail[:ERROR_CHARACTERS]) if type(detail) is str else "",
        tool=tool,
        at=at,
        response_id=as_name(more.get("gen_ai.response.id")),
    )


def _is_about_quality(name: str) -> bool:
    """True for a rating such as `answer_relevance`, and false for an end state such as `safety_inspection_booked`."""
    telling = [word for word in words(name) if not _FILLER.fullmatch(word)]
    return bool(telling) and all(map(_QUALITY.fullmatch, telling))


def _names_a_flaw(name: str) -> bool:
    """For `contains_secret` or `policy_violation`, 1 and "true" are bad news. For `no_errors` they are good."""
    parts = words(name)
    return not _FLAWS.isdisjoint(parts) and _UNDOING.isdisjoint(parts)


def _verdict(value: Any) -> bool | None:
    number = as_number(value)
    return bool(number) if number in (0, 1) else _VERDICTS.get(as_word(value), _ANSWERS.get(as_word(value)))
