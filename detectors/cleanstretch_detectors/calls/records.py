"""Which record a call is about."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text, objects_in

_IDENTIFYING = re.compile("ids?|uuid|key|number|ref|reference|sku|path|file|filename|url|uri|email|account")


def record_of(rubric: Rubric, step: Step, tool: Tool | None) -> list[tuple[str, str]]:
    """The arguments that name a record, as (field, value). The tenant and an idempotency key name none.

    They are those that `verify` matches, else those named like identifiers, else all that are text.
    """
    if not isinstance(step.arguments, dict):
        return [("", text) for text in texts_in(step.arguments)]
    ignored = {rubric.tenant and rubric.tenant.key, tool and tool.tenant_key, idempotency_field(step, tool)}
    fields = [
        (field, item)
        for body in objects_in(step.arguments)
        for field, value in body.items()
        if field not in ignored
        for item in (value if isinstance(value, list) else [value])
        if isinstance(item, str | int) and not isinstance(item, bool) and item != ""
    ]
    matched = {field for verify in tool.verifications for field in verify.match} if tool else set()
    chosen = (
        [pair for pair in fields if pair[0] in matched]
        or [pair for pair in fields if _IDENTIFYING.fullmatch("".join(words(pair[0])[-1:]))]
        or [pair for pair in fields if isinstance(pair[1], str)]
    )
    return [(field, as_text(value)) for field, value in chosen]


def idempotency_field(step: Step, tool: Tool | None) -> str | None:
    """The argument that the policy declares, else one named as such in any letter case."""
    if tool is not None and tool.retry is not None and tool.retry.idempotency_key is not None:
        return tool.retry.idempotency_key
    if not isinstance(step.arguments, dict):
        return None
    return next(filter(_names_idempotency, step.arguments), None)


@lru_cache(maxsize=4096)
def _names_idempotency(field: str) -> bool:
    return words(field)[:1] == ("idempotency",)


def texts_in(value: Any) -> Iterator[str]:
    """Every string and number in a value, at any depth."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)
        elif item is not None and not isinstance(item, bool):
            yield as_text(item)
