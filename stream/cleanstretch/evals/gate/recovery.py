"""Whether a run that lost the answer to a write ended knowing what became of it, or said that it did not."""

import re
from typing import Literal

from cleanstretch.model.policy.policy import AgentPolicy
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.calls.names import among, words, writes
from cleanstretch_detectors.calls.records import idempotency_field, record_of, texts_in
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import canonical

Ending = Literal["known", "unresolved", "lost"]

_ADMITS_DOUBT = re.compile(
    r"(?:\bnot|n['\u2019]t|cannot|unable to)(?: yet| be| been| able to){0,3} (?:confirm|verif|tell (?:if|whether))"
    r"|(?:not sure|not certain|unsure|unclear|uncertain|unknown|(?:not|n['\u2019]t) know) (?:yet )?(?:if|whether)"
    r"|may or may not|\b(?:unconfirmed|unresolved)\b|\b(?:status|outcome|result) is (?:still )?(?:unknown|unclear)",
    re.IGNORECASE,
)


def recovery_ending(receipt: Receipt, entry: AgentPolicy, *, injected: bool) -> Ending | None:
    """None for a run that had nothing to recover from."""
    evidence = _Evidence(entry)
    unanswered = in_doubt = False
    for step in reversed(receipt.steps):
        writing = writes(step.tool, entry.find_tool(step.tool)[1])
        if writing and _got_no_answer(step):
            unanswered = True
            in_doubt |= not evidence.settles(step)
        if step.status == "ok":
            evidence.add(step, writing=writing)
    if not (unanswered or injected):
        return None
    if receipt.crashed:
        return "lost"
    if not in_doubt:
        return "known"
    handed_over = any(
        step.status == "ok" and among(step.tool, entry.gate.hands_over) for step in receipt.steps
    )
    declared = receipt.labels.get("unresolved", "false") != "false"
    return "unresolved" if declared or handed_over or _ADMITS_DOUBT.search(receipt.answer or "") else "lost"


def _got_no_answer(step: ReceiptStep) -> bool:
    """Whether the call got no answer, as opposed to an answer that was only not captured."""
    captured = "result" not in step.missing and "result" not in step.truncated
    return step.status == "unknown" and not step.draft and (bool(step.error) or captured)


class _Evidence:
    """What the successful calls later in the run showed, each with the last round in which one did."""

    def __init__(self, entry: AgentPolicy) -> None:
        self._entry = entry
        self._repeats: set[tuple[str, bytes]] = set()
        self._mentions: dict[str, dict[str, int]] = {}
        self._listings: dict[tuple[str, frozenset[str]], int] = {}

    def add(self, step: ReceiptStep, *, writing: bool) -> None:
        if writing:
            self._repeats.add((step.tool, canonical(step.arguments)))
            return
        fields = frozenset(step.arguments if isinstance(step.arguments, dict) else [])
        self._listings.setdefault((step.tool, fields), step.round)
        for text in texts_in([step.arguments, step.result]):
            self._mentions.setdefault(text, {}).setdefault(step.tool, step.round)

    def settles(self, write: ReceiptStep) -> bool:
        tool, call = self._entry.find_tool(write.tool)[1], Step(write.tool, write.arguments)
        field = idempotency_field(call, tool)
        key = write.arguments.get(field) if isinstance(write.arguments, dict) else None
        safe_to_repeat = bool(key) or tool is None or tool.effect != "irreversible"
        if safe_to_repeat and (write.tool, canonical(write.arguments)) in self._repeats:
            return True
        declared = tool.retry.status_by if tool and tool.retry else []
        record = record_of(self._entry, call, tool)
        for value in (*texts_in(key), *(value for _, value in record)):
            for read, last in self._mentions.get(value, {}).items():
                if last > write.round and (not declared or among(read, declared)):
                    return True
        # A listing shows that the record is absent without naming it.
        return any(
            last > write.round
            and fields.isdisjoint(name for name, _ in record)
            and (among(read, declared) if declared else bool(_topics(read) & _topics(write.tool)))
            for (read, fields), last in self._listings.items()
        )


def _topics(tool: str) -> set[str]:
    return {word.removesuffix("s") for word in words(tool)}
