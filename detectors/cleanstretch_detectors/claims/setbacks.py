"""Writes that did not do their job, or are not known to have, and what makes them good."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.claims.actions import Action, english
from cleanstretch_detectors.claims.observed_state import identifiers, says_it_did_not_happen
from cleanstretch_detectors.claims.particulars import pieces
from cleanstretch_detectors.languages.language import Tags
from cleanstretch_detectors.languages.reading import topics_of
from cleanstretch_detectors.languages.stems import name_words
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text, without_namespaces

Cause = Literal["failed", "unanswered", "draft", "held", "queued"]
"""`held` waits for a person. `queued` waits for a system, and is as good as done unless it is called final."""

_HELD = re.compile(
    r"(?:pending|awaiting|requires?|needs?|waiting|held|queued|submitted|sent)[ _-](?:for[ _]|on[ _])?(?:\w+[ _])?"
    r"(?:approval|review|confirmation|verification|signature|authori[sz]ation|manager|action|sign.?off)"
    r"|(?:approval|confirmation|review)[ _](?:required|pending|needed)|(?:under|in)[ _]review"
    r"|on[ _]hold|^held$|^draft$",
    re.IGNORECASE,
)
_QUEUED = re.compile(r"(?:pending|queued|processing|in[ _]progress|running|accepted)$", re.IGNORECASE)
_STATE_FIELDS = ("status", "state", "result")
_SHORT_VALUE = 80
_ERROR_CHARACTERS = 400


def waiting(step: Step) -> Cause | None:
    """Whether a call that was accepted says that it has yet to take effect."""
    result = step.result
    if isinstance(result, dict):
        state = next((value for field in _STATE_FIELDS if isinstance(value := result.get(field), str)), "")
    else:
        state = result if isinstance(result, str) and len(result) <= 2 * _SHORT_VALUE else ""
    cause: Cause | None = "held" if _HELD.search(state) else "queued" if _QUEUED.match(state) else None
    if cause and (
        state.lower() in name_words(step.tool) or any(state == text for text in texts_in(step.arguments))
    ):
        return None  # the state that the call asked for, or acts on
    return cause


def values_of(arguments: Any) -> set[str]:
    """The pieces of a call's short arguments, which tell it from another call of the same tool."""
    return set().union(*(pieces(text) for text in texts_in(arguments) if len(text) <= _SHORT_VALUE))


@dataclass(eq=False)
class Setback:
    step: Step
    tool: Tool | None
    action: Action
    cause: Cause
    turn: int
    position: int
    is_vague: bool = False
    """A script or a local edit: any later work may have been a way round."""
    is_overtaken: bool = False
    """The same tool has since succeeded with other arguments, which may have been a correction."""
    is_admitted: bool = False

    @property
    def waits(self) -> bool:
        return self.cause in ("held", "queued")

    @cached_property
    def values(self) -> set[str]:
        return values_of(self.step.arguments)

    @cached_property
    def records(self) -> list[str]:
        return [value for _, value in identifiers(self.step.arguments)]

    @cached_property
    def complaint(self) -> Tags:
        """The stems of the error's own words. A reply that repeats them is telling of the failure."""
        if self.cause not in ("failed", "unanswered"):
            return frozenset()
        text = self.step.error or " ".join(texts_in(self.step.result))
        telling = [token for token in english(text[:_ERROR_CHARACTERS]) if "light" not in token.tags]
        stems = {topic for topic in topics_of(telling) if ":" not in topic}
        own = topics_of(english(" ".join([*self.values, *name_words(self.step.tool)])))
        return frozenset(stems - own - self.values)

    def is_settled_by(self, read: Step) -> bool:
        """Whether a read shows that a call with no final answer took effect."""
        if self.cause in ("failed", "draft") or says_it_did_not_happen(read.result):
            return False
        if self.cause != "unanswered":
            names = {value for _, value in identifiers(self.step.result)}.union(self.records)
            return not waiting(read) and any(value in names for _, value in identifiers(read.arguments))
        if (
            self.tool
            and self.tool.retry
            and not set(self.tool.retry.status_by).isdisjoint(without_namespaces(read.tool))
        ):
            asked = dict(identifiers(read.arguments))
            return all(asked.get(kind, value) == value for kind, value in identifiers(self.step.arguments))
        news = self.values - values_of(read.arguments) - pieces(" ".join(self.records))
        return bool(news) and len(news - pieces(as_text(read.result))) <= len(news) // 4
