"""Whether a write asks again for what an earlier one did."""

import re
from functools import lru_cache
from typing import Any

from cleanstretch_detectors.calls.identifiers import is_prose
from cleanstretch_detectors.calls.names import names_a_write, words
from cleanstretch_detectors.calls.overlay import overlay
from cleanstretch_detectors.calls.records import idempotency_field
from cleanstretch_detectors.command_line import Command
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text, digest

_CREATES = re.compile(
    "create|book|reserve|schedule|register|place|make|send|post|publish|reply|forward|notify"
    "|invite|email|issue|pay|charge|refund|transfer|submit|purchase|buy|add|insert"
)
_CHANGES = re.compile(
    "update|edit|modify|change|set|delete|remove|cancel|close|archive|mark|assign|write|save"
)
"""Verbs of change. Beside one of these, `email` or `issue` is a noun."""
_GOES_ON = re.compile(
    "click|tap|press|key|type|scroll|swipe|drag|toggle|flip|increment|decrement|increase|decrease|step"
    "|next|advance|pop|roll|draw|undo|redo|back|mouse|zoom|play|heartbeat|ping|dequeue|receive|random"
)
_VERBS = (_CREATES, _CHANGES, _GOES_ON)
_APPENDS = {"add", "insert"}
_REQUESTS_COMPARED = 8
_FILE = {"path", "file_path", "filepath", "file", "filename"}
_TITLES = ("subject", "title")
_REMARKS = {
    "thought",
    "explanation",
    "justification",
    "rationale",
    "nonce",
    "request_id",
    "requestId",
}
_TERM = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_](?:[\w'@-]|[.,:](?=\w))*")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s\"'(*-]*\w")
_FILLER = re.compile(
    "a|an|the|to|of|in|on|at|for|and|or|is|are|was|were|be|been|has|have|had|will|would|it|its|this|that|we|i"
    "|you|your|our|us|hi|hello|hey|dear|please|thanks?|regards|best|just|now|let|know|so|with|as|by|fyi|quick"
    "|note|kindly|successfully|i'm|i've|we've|it's"
)
_NEGATION = re.compile(r"not?|never|cannot|\w+n't|correction|sorry")
_PHASE = re.compile("start(?:ed|ing)|beginning|began|paus(?:ed|ing)|resum(?:ed|ing)|aborted")
"""Words for a phase. A message that something has begun is no duplicate of one that it has ended."""
_AMOUNT = re.compile(r"[0-9]{1,12}(?:\.[0-9]{1,3})?")
_LONGEST_PROSE = 4_000
_NUMBER_WORDS = ["twice", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_COUNTED = re.compile(rf"(?<![\w$€£#.:-])(\d{{1,4}}|{'|'.join(_NUMBER_WORDS)})(?=x?\b((?: \w+){{0,3}}))")
_COPIES = {"time", "copie", "identical", "more", "separate", "of", "place", "seat", "spot", "unit"}
_WITH_DIGITS = re.compile(r"(?<![\w-])(?=[\w-]*\d)[\w-]+")
_IDS = re.compile(
    r'(?<![\w-])(?=[\w-]*\d)(?:[A-Za-z#][\w-]*|[\da-f-]{8,}(?![\w:.]))|(?:[iI][dD]"?:? ?"?|#)\d+'
)


@lru_cache(maxsize=4096)
def creates(tool: str) -> bool:
    """Whether each call makes one more of something, by the tool's name."""
    parts = words(tool)
    return (
        any(map(_CREATES.fullmatch, parts)) and not any(map(_CHANGES.fullmatch, parts)) and not goes_on(tool)
    )


@lru_cache(maxsize=4096)
def goes_on(tool: str) -> bool:
    """Whether the same call again is the next step, as with a key press."""
    parts = words(tool)
    first = next((word for word in parts if any(verbs.fullmatch(word) for verbs in _VERBS)), "")
    return bool(_GOES_ON.fullmatch(first)) or parts[-2:] in (("send", "keys"), ("write", "stdin"))


def is_rerunnable(step: Step) -> bool:
    """Whether it is a command line of which no part is known to make a duplicate when it runs again."""
    return step.line is not None and not any(map(_makes_duplicate, step.line.commands))


def _makes_duplicate(command: Command) -> bool:
    if command.effect == "read" or command.kind not in ("", "http"):
        return False
    reaches_out = command.kind == "http" or bool(command.sql) or command.effect == "irreversible"
    return reaches_out or (creates(command.action) and "add" not in words(command.action))


class DoneWrites:
    """The writes that succeeded, for as long as doing one again could only make a duplicate."""

    def __init__(self) -> None:
        self._lone: tuple[Step, Tool | None] | None = None
        """The first write, which is not compared with anything until another comes."""
        self._irreversible: dict[tuple[str, str], list[list[Step]]] = {}
        """By tool and target: each request's calls."""
        self._others: dict[tuple[str, str], list[list[Step]]] = {}

    def clear(self) -> None:
        self._lone, self._irreversible, self._others = None, {}, {}

    def fork(self) -> "DoneWrites":
        """A copy that can be added to without changing this one."""
        fork = DoneWrites()
        fork._lone = self._lone
        fork._irreversible = overlay(self._irreversible, _latest_requests)
        fork._others = overlay(self._others, _latest_requests)
        return fork

    def add(self, step: Step, tool: Tool | None) -> list[Step]:
        """Gives the calls that made this request, ending with this one, which need not have run yet."""
        if step.status in ("error", "denied") or step.draft:
            return []
        if not (self._lone or self._irreversible or self._others):
            self._lone = step, tool
            return []
        if self._lone:
            lone, self._lone = self._lone, None
            self._file(*lone)
        return self._file(step, tool)

    def _file(self, step: Step, tool: Tool | None) -> list[Step]:
        if not step.arguments_digest or is_rerunnable(step) or goes_on(step.tool):
            self._others = {}
            return []
        makes = step.writes and creates(step.tool) and not step.line
        is_final = step.effect == "irreversible" and not step.line
        rewords = makes or is_final
        place = step.tool, target_of(step, tool) if rewords else request_and_key(step, tool)[0]
        # Any other write may undo one that can be undone, but making one thing does not unmake another.
        latest = next(reversed(self._others), place)
        if latest != place and not (
            makes and latest[0] == step.tool and not _APPENDS & set(words(step.tool))
        ):
            self._others = {}
        requests = (self._irreversible if is_final else self._others).setdefault(place, [])
        for calls in requests[-_REQUESTS_COMPARED:]:
            if not rewords or says_the_same(calls[0], step):
                key = request_and_key(step, tool)[1]
                if key and key == request_and_key(calls[-1], tool)[1]:
                    return []
                if (rewords and step.arguments) or _answers_alike(calls[0], step):
                    calls.append(step)
                    return calls
        if step.status == "ok":
            requests.append([step])
        return []


def _latest_requests(requests: list[list[Step]]) -> list[list[Step]]:
    return [calls.copy() for calls in requests[-_REQUESTS_COMPARED:]]


def request_and_key(step: Step, tool: Tool | None) -> tuple[str, str]:
    """What is asked for, which a fresh key does not change, and the idempotency key."""
    field = idempotency_field(step, tool)
    if not step.arguments_digest or not isinstance(step.arguments, dict) or field not in step.arguments:
        return step.arguments_digest, ""
    rest = dict(step.arguments)
    key = rest.pop(field)
    return digest(rest), "" if key is None else as_text(key)


def target_of(step: Step, tool: Tool | None) -> str:
    """Equal for calls that differ only in their prose and keys. A file's content is not prose."""
    arguments = step.arguments
    if not isinstance(arguments, dict) or not _FILE.isdisjoint(arguments):
        return step.arguments_digest
    key = idempotency_field(step, tool)
    return digest(
        {
            field: _plain(field, value)
            for field, value in arguments.items()
            if field != key and field not in _REMARKS and not (isinstance(value, str) and is_prose(field))
        }
    )


def _plain(field: str, value: Any) -> Any:
    """An address in any letter case, and an amount as text or as a number, are the same."""
    if not isinstance(value, str):
        return value
    if "amount" in field and _AMOUNT.fullmatch(value):
        return float(value)
    return value.lower() if "@" in value else value


def says_the_same(one: Step, other: Step) -> bool:
    """For calls with one target: whether the prose of one is that of the other, perhaps reworded."""
    ours, theirs = _prose(one.arguments), _prose(other.arguments)
    if ours == theirs:
        only_remarks = isinstance(one.arguments, dict) and _REMARKS.issuperset(one.arguments)
        return one.arguments == other.arguments or not only_remarks
    titles = [" ".join(prose.pop(field, "") for field in _TITLES).strip() for prose in (ours, theirs)]
    bodies = [" ".join(text for _, text in sorted(prose.items())) for prose in (ours, theirs)]
    if _rewords(titles, loosely=False):
        return _rewords(bodies, loosely=any(titles))
    return any(bodies) and _rewords(titles, loosely=True) and _rewords(bodies, loosely=False)


def _prose(arguments: Any) -> dict[str, str]:
    fields = arguments.items() if isinstance(arguments, dict) else ()
    prose = {
        field: value
        for field, value in fields
        if isinstance(value, str) and is_prose(field) and field not in _REMARKS
    }
    if prose and "amount" in arguments:  # The same money moves, whatever reason is given.
        prose.pop("reason", None)
    return prose


def _rewords(texts: list[str], *, loosely: bool) -> bool:
    """Another name or figure, or a negation, is other news. `loosely`, some shared words are enough."""
    one, other = texts
    if one == other or max(len(one), len(other)) > _LONGEST_PROSE:
        return one == other
    figures = [set(_WITH_DIGITS.findall(text)) for text in texts]
    if not (figures[0] <= figures[1] or figures[1] <= figures[0]):
        return False
    (our_terms, our_facts), (their_terms, their_facts) = _terms(one), _terms(other)
    ours, theirs = set(our_terms), set(their_terms)
    kept = (our_facts <= theirs) + (their_facts <= ours)
    if kept < (1 if loosely else 2) or ("not" in ours) != ("not" in theirs):
        return False
    shared, fewer, more = len(ours & theirs), *sorted((len(ours), len(theirs)))
    if shared == fewer:
        return fewer == more > 0 or (fewer >= 3 and 2 * fewer >= more) or (loosely and shared > 0)
    # A template filled in with another word: "the api is deployed", "the site is deployed".
    plain = [_TERM.findall(text.lower()) for text in texts]
    if len(plain[0]) == len(plain[1]) and sum(a != b for a, b in zip(*plain, strict=True)) <= 1 + fewer // 8:
        return False
    return 4 * shared >= fewer if loosely else shared >= 3 and 3 * shared >= 2 * fewer


def _terms(text: str) -> tuple[list[str], set[str]]:
    """The stems of the words that carry meaning, and those of them that rewording would keep."""
    starts = {match.end() - 1 for match in _SENTENCE_START.finditer(text)}
    terms, facts, greeted = [], set(), False
    for match in _TERM.finditer(text):
        word = match[0].lower()
        if not _FILLER.fullmatch(word):
            is_figure = any(map(str.isdigit, word))
            terms.append("not" if _NEGATION.fullmatch(word) else word if is_figure else word[:4].rstrip("es"))
            is_name = match[0][0].isupper() and match.start() not in starts and not greeted
            if is_figure or is_name or _PHASE.fullmatch(word):
                facts.add(terms[-1])
        greeted = word in ("hi", "hello", "hey", "dear")
    return terms, facts


def _answers_alike(one: Step, other: Step) -> bool:
    """Whether two results differ only as two receipts for one request do.

    Unless its name says that the tool writes, another number may be another reading, so only ids may differ.
    """
    if not other.has_result:
        return other.writes
    varying = _WITH_DIGITS if names_a_write(words(one.tool)) or one.line else _IDS
    ours, theirs = (varying.sub("", as_text(step.result)[:_LONGEST_PROSE]) for step in (one, other))
    return ours == theirs


def times_asked_for(request: str, tool: str) -> int:
    """How many the user asked for: 3 for "make three test vouchers" and `create_voucher`. At least 1."""
    things = _COPIES.union(word.removesuffix("s") for word in words(tool)[1:])
    most = 1
    for count, following in _COUNTED.findall(request[-_LONGEST_PROSE:].lower()):
        plurals = (word.removesuffix("s") for word in following.split() if word[-1] == "s" or word in _COPIES)
        if count == "twice" or not things.isdisjoint(plurals):
            most = max(most, int(count) if count.isdecimal() else max(_NUMBER_WORDS.index(count) + 1, 2))
    return most
