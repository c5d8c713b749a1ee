"""A run in the order in which it happened: what was said, each call, and each finding beside its cause."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate, groupby
from typing import Literal

from msgspec import Struct

from cleanstretch.model.receipt import Receipt, ReceiptMessage, ReceiptStep
from cleanstretch.server.web.runs import gravest_first
from cleanstretch_detectors.finding import Finding
from cleanstretch_detectors.rules.unverified_claim import UnverifiedClaim

CALLS_PER_PAGE = 100
_MESSAGES_PER_PAGE = 200
_MESSAGE_CHARACTERS = 3000
_AROUND_A_QUOTE = 200
_QUOTES_PER_MESSAGE = 50
_NARROWEST_BAR = 0.8


class Call(Struct):
    step: ReceiptStep
    bar: tuple[float, float] | None
    """Its start and its length, in percent of the calls on the page. None where the clock is not known."""
    findings: list[Finding]
    """The findings that are shown beside this call."""
    part_of: list[Finding]
    """The findings that involve this call, but are shown beside another."""


class Round(Struct):
    """Calls that one model response asked for."""

    agent: str
    calls: list[Call]
    kind: Literal["round"] = "round"


class Speech(Struct):
    speaker: str
    pieces: list[tuple[str, Finding | None]]
    findings: list[Finding]
    shortened: bool
    withheld: bool
    kind: Literal["speech"] = "speech"


class _Replies:
    """All that the agent said, as one text to search."""

    def __init__(self, messages: list[ReceiptMessage], places: list[int]) -> None:
        self._places = places
        self._text = "\n".join(messages[place].text for place in places)
        self._ends = list(accumulate(len(messages[place].text) + 1 for place in places))

    def holding(self, finding: Finding) -> int | None:
        """A claim is marked where it was first made. Any other quote is about the answer."""
        search = self._text.find if finding.detector == UnverifiedClaim.name else self._text.rfind
        start = search(finding.quote) if finding.quote else -1
        if start < 0:
            return None
        reply = bisect_right(self._ends, start)
        return self._places[reply] if start + len(finding.quote) < self._ends[reply] else None


class Story:
    """One page of a run, from the call `first` on."""

    def __init__(self, run: Receipt, first: int) -> None:
        self.first = max(min(first, len(run.steps) - 1), 0)
        self.steps = run.steps[self.first : self.first + CALLS_PER_PAGE]
        self.stop = self.first + len(self.steps)
        self._run = run
        self._messages = run.messages
        replies = [place for place, said in enumerate(run.messages) if said.role == "assistant"]
        sent = [place for place in replies if not run.messages[place].withheld]
        self._answer = sent[-1] if sent and run.answer is not None else None
        self._at_message: defaultdict[int, list[Finding]] = defaultdict(list)
        self._at_call: defaultdict[int, list[Finding]] = defaultdict(list)
        self._sharing: defaultdict[int, list[Finding]] = defaultdict(list)
        self._call_of: dict[str, int] = {}
        self.of_whole_run: list[Finding] = []
        said = _Replies(run.messages, replies)
        for finding in gravest_first(run.findings):
            self._place(finding, said.holding(finding))
        timed = [step for step in self.steps if step.start_ns]
        whole = len(self.steps) == len(run.steps) and run.start_ns
        self.start = min([step.start_ns for step in timed] + ([run.start_ns] if whole else []), default=0)
        self.end = max([step.end_ns for step in timed] + ([run.end_ns] if whole else []), default=0)

    def page_of(self, finding: Finding) -> int | None:
        """The first call of the page that shows the finding, or None if this page does."""
        call = self._call_of.get(finding.id)
        if call is None or self._shows(call):
            return None
        return min(call, len(self._run.steps) - 1) // CALLS_PER_PAGE * CALLS_PER_PAGE

    def parts(self) -> list[Round | Speech]:
        before: defaultdict[int, list[Speech]] = defaultdict(list)
        for count, (place, said) in enumerate(self._shown_messages()):
            if count < _MESSAGES_PER_PAGE or place == self._answer or place in self._at_message:
                position = min(max(said.before_step, self.first), self.stop)
                before[position].append(self._speech(place, said))
        parts: list[Round | Speech] = []
        for (_, agent), steps in groupby(self.steps, lambda step: (step.round, step.agent)):
            calls = [self._call(step) for step in steps]
            parts += [speech for call in calls for speech in before[call.step.index]]
            parts.append(Round(agent, calls))
        return parts + list(before[self.stop])

    @property
    def messages_left_out(self) -> bool:
        return len(self._shown_messages()) > _MESSAGES_PER_PAGE

    def _shows(self, call: int) -> bool:
        return self.first <= call < self.stop or call >= self.stop == len(self._run.steps)

    def _shown_messages(self) -> list[tuple[int, ReceiptMessage]]:
        """The request and the answer are on every page."""
        return [
            (place, said)
            for place, said in enumerate(self._messages)
            if place in (0, self._answer) or self._shows(said.before_step)
        ]

    def _place(self, finding: Finding, place: int | None) -> None:
        anchor = None
        if place is not None:
            self._at_message[place].append(finding)
            if place != self._answer:
                self._call_of[finding.id] = self._messages[place].before_step
        elif finding.steps:
            anchor = finding.anchor
            self._at_call[anchor].append(finding)
            self._call_of[finding.id] = anchor
        else:
            self.of_whole_run.append(finding)
        for index in finding.steps:
            if index != anchor and self.first <= index < self.stop:
                self._sharing[index].append(finding)

    def _call(self, step: ReceiptStep) -> Call:
        bar = None
        if step.start_ns and self.end > self.start:
            scale = 100 / (self.end - self.start)
            width = min(max((step.end_ns - step.start_ns) * scale, _NARROWEST_BAR), 100)
            bar = round(min((step.start_ns - self.start) * scale, 100 - width), 2), round(width, 2)
        return Call(step, bar, self._at_call.get(step.index, []), self._sharing.get(step.index, []))

    def _speech(self, place: int, said: ReceiptMessage) -> Speech:
        findings = self._at_message.get(place, [])
        speaker = "User" if said.role == "user" else "Answer" if place == self._answer else "Agent"
        long = len(said.text) > _MESSAGE_CHARACTERS
        pieces = marked(said.text, findings[:_QUOTES_PER_MESSAGE])
        return Speech(speaker, _around_marks(pieces) if long else pieces, findings, long, said.withheld)


def marked(text: str, findings: list[Finding]) -> list[tuple[str, Finding | None]]:
    """The text in pieces, each quote with its finding. Where quotes overlap, the one that starts first wins."""
    pieces: list[tuple[str, Finding | None]] = []
    done = 0
    places = [(_position(text, finding.quote), finding) for finding in findings]
    for start, finding in sorted(places, key=lambda pair: (pair[0], -len(pair[1].quote))):
        end = start + len(finding.quote)
        if end > done:
            pieces += [(text[done:start], None), (text[max(start, done) : end], finding)]
            done = end
    return [piece for piece in (*pieces, (text[done:], None)) if piece[0]]


def _position(text: str, quote: str) -> int:
    """Where it stands by itself, if anywhere: the figure 10 is not the one in A100."""
    start = first = text.find(quote)
    while start >= 0:
        if not (text[start - 1 : start].isalnum() or text[start + len(quote) :][:1].isalnum()):
            return start
        start = text.find(quote, start + 1) if start - first < _MESSAGE_CHARACTERS else -1
    return first


def _around_marks(pieces: list[tuple[str, Finding | None]]) -> list[tuple[str, Finding | None]]:
    kept = []
    for place, (text, finding) in enumerate(pieces):
        head = _MESSAGE_CHARACTERS // 2 if place == 0 else _AROUND_A_QUOTE
        cut = len(text) > head + _AROUND_A_QUOTE
        kept.append((f"{text[:head]} […] {text[-_AROUND_A_QUOTE:]}" if cut else text, finding))
    return kept
