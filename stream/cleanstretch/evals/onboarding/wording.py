"""Learns the words with which a tool refuses a write, where nothing else marks the result as a failure."""

import re
from collections import Counter
from dataclasses import dataclass, field

from cleanstretch.model.receipt import ReceiptStep
from cleanstretch_detectors.calls.records import texts_in

_OPENING = re.compile(r"(?:[^\W\d_]|[ ,'-]){4,60}")
_SUCCESS = re.compile(
    r"(?i)\b(?:succe\w+|ok|okay|done|complete\w*|already|queued|pending|accepted|sent|saved|created|updated"
    r"|deleted|added|scheduled|no changes?|nothing|up to date|thanks?)\b"
)
_LONGEST_RESULT = 200
_WORDINGS_KEPT = 100


@dataclass
class Wordings:
    """The wordings of one tool's results that count as successes."""

    seen: Counter[str] = field(default_factory=Counter)
    corrected: Counter[str] = field(default_factory=Counter)
    """The agent at once changed an argument, and got another answer."""
    records: int = 0
    """Results that are data or an id, and not a sentence."""

    def add(self, step: ReceiptStep, following: ReceiptStep | None) -> None:
        """`following` is the tool's next call in the same turn."""
        wording = _wording(step)
        if not wording:
            self.records += not isinstance(step.result, str) or " " not in step.result.strip()
        elif wording in self.seen or len(self.seen) < _WORDINGS_KEPT:
            self.seen[wording] += 1
            if following and _wording(following) != wording and _corrects(following, step):
                self.corrected[wording] += 1

    def absorb(self, other: "Wordings") -> None:
        self.seen += other.seen
        self.corrected += other.corrected
        self.records += other.records

    def failures(self) -> list[str]:
        """A sentence where the tool mostly gives a record, or one that the agent often took for a refusal."""
        gives_records = self.records >= max(self.seen.total(), 2)
        return sorted(
            wording
            for wording, count in self.seen.items()
            if not _SUCCESS.search(wording)
            and (
                gives_records
                or (self.records and self.corrected[wording])
                or self.corrected[wording] >= max(2, count / 3)
            )
        )


def _wording(step: ReceiptStep) -> str:
    """The words that a short text opens with, up to any value, so that none gets into the draft."""
    text = step.result
    if not isinstance(text, str) or len(text) > _LONGEST_RESULT:
        return ""
    end = min(
        (at for value in texts_in(step.arguments) if len(value) > 2 and (at := text.find(value)) >= 0),
        default=None,
    )
    match = _OPENING.match(text[:end])
    if not match:
        return ""
    opening = match[0]
    if re.match(r"[\w@/]|\.\w", text[match.end() :]):  # It stopped inside a word.
        opening = opening.rpartition(" ")[0]
    opening = opening.strip(" ,'-")
    return opening if " " in opening or (len(opening) > 3 and not opening.isascii()) else ""


def _corrects(step: ReceiptStep, before: ReceiptStep) -> bool:
    ours, theirs = set(texts_in(step.arguments)), set(texts_in(before.arguments))
    is_similar = ours != theirs and 2 * len(ours & theirs) >= len(theirs)
    return step.status == "ok" and step.round > before.round and is_similar
