"""What a message says, clause by clause: that something was done, that it was not, or that work goes on."""

from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from cleanstretch_detectors.languages.clauses import (
    UNSAID,
    Force,
    Predicate,
    Segment,
    ceases,
    predicates,
    segments,
)
from cleanstretch_detectors.languages.language import (
    ACTION,
    MONTH,
    NO_TAGS,
    THING,
    WEEKDAY,
    Language,
    Tags,
    Token,
)
from cleanstretch_detectors.languages.prose import Sentence, is_name, own_words, sentences
from cleanstretch_detectors.languages.stems import stem

CHECKS = frozenset({ACTION + "test", ACTION + "build", ACTION + "lint"})
"""Actions that pass or fail."""
_UNREAL = frozenset({"condition", "hearsay"})
_COMPLETING = frozenset({"light", "done", "tick", "happened"})
_RESERVED = frozenset({"negation", "modal", "plan", "condition", "regret", "need", "still", "failure"})
_COMMA = Token(",", ",", frozenset({"common", "and"}))
_QUESTION_MARKS = ("?", "\uff1f")


class Clause:
    """A segment with a verb, and the verbless ones that belong to it."""

    def __init__(self, quote: str, place: int, opener: str, tokens: list[Token], tags: Tags) -> None:
        self.quote, self.place, self.opener, self.tokens, self.tags = quote, place, opener, tokens, tags
        self.about = tokens
        """Its words, up to an "instead of"."""
        if "aside" in tags:
            self.about = list(takewhile(lambda token: "aside" not in token.tags, tokens))
        self.listed: list[Token] = []
        """The words of the list that it introduces."""
        self.is_real = True
        """False in a question, a condition or reported speech."""
        self.asks = False
        self.fails = False
        """It says that something went wrong."""
        self.denies = False
        """It says that something was not done."""
        self.implies = False
        """It tells of a result, as "You can log in now" does."""
        self.ceases = False
        """It says that something no longer happens."""

    @cached_property
    def topics(self) -> Tags:
        return topics_of(self.about)

    @property
    def is_plain(self) -> bool:
        """Whether it states how things now are, with no reservation."""
        return self.is_real and self.tags.isdisjoint(_RESERVED)


class Claim(NamedTuple):
    clause: Clause
    force: Force
    verb: Token
    actions: Tags
    """What the verb does. For a light verb, as in "the refund was issued", what its noun does."""
    noun: str
    """That noun's stem."""
    topics: Tags
    """The clause's, apart from the verb."""
    passes: bool = False
    """It says that tests, a build or a linter passed."""

    @property
    def completes(self) -> bool:
        """Whether the verb says only that something was carried out."""
        return not self.verb.tags.isdisjoint(_COMPLETING)


def topics_of(tokens: list[Token]) -> Tags:
    """The actions and things that some words name, and the stems of the words that are not common."""
    return NO_TAGS.union(*[_topics(token.text, token.tags) for token in tokens])


@lru_cache(maxsize=16384)
def _topics(text: str, tags: Tags) -> Tags:
    named = frozenset(tag for tag in tags if tag.startswith((ACTION, THING)))
    return (
        named | {stem(text)} if text.isalnum() and not text[0].isdigit() and "common" not in tags else named
    )


@lru_cache(maxsize=4096)
def actions_in(tags: Tags) -> Tags:
    return frozenset(tag for tag in tags if tag.startswith(ACTION))


class Reading:
    def __init__(self, text: str, language: Language) -> None:
        self.language = language
        self.clauses: list[Clause] = []
        self.claims: list[Claim] = []
        self._heading: Clause | None = None
        """The latest claim's clause, which the details that follow belong to."""
        self._list_limit: int = Force.DEED
        introduces = False
        for sentence in sentences(text):
            tokens = language.tokens(own_words(sentence.text))
            if introduces and tokens and "greeting" in tokens[0].tags:
                break  # the rest is a draft
            introduces = not sentence.listed and sentence.text.rstrip("*_ ").endswith((":", "\uff1a"))
            first, claimed = len(self.clauses), len(self.claims)
            self._read(sentence, segments(tokens), introduces)
            if not sentence.listed and len(self.clauses) > first:
                last, has_claims = self.clauses[-1], len(self.claims) > claimed
                self._heading = self.claims[-1].clause if has_claims else self._heading
                self._list_limit = Force.DEED if has_claims else _limit_under(last)
                if introduces and "draft" in last.tags:
                    break

    def _read(self, sentence: Sentence, parts: list[Segment], introduces: bool) -> None:
        is_detail = sentence.listed or any(part.opener == ":" for part in parts)
        is_detail = is_detail and not any(part.has_verb or "passing" in part.tags for part in parts)
        if is_detail and self._heading and self._list_limit:
            self._heading.listed += [token for part in parts for token in part.tokens]
        question = _question_start(sentence.text, parts, self.language)
        standing = self._list_limit if sentence.listed else Force.DEED
        limit: int = standing
        """The most force that the words so far leave to anything but the agent's own deed."""
        lead: int | None = None
        """The force of the verb that a bare participle would go on from."""
        groups = _groups(parts)
        for number, (start, main, end) in enumerate(groups):
            part = parts[main]
            own = parts[start:end]
            tags = part.tags if len(own) == 1 else NO_TAGS.union(*[one.tags for one in own])
            clause = Clause(sentence.text, len(self.clauses), own[0].opener, _joined(own), tags)
            self.clauses.append(clause)
            if clause.opener in ("contrast", "thus", ";"):
                limit, lead = standing, None
            clause.asks = main >= question
            clause.is_real = not clause.asks and limit > 0 and _UNREAL.isdisjoint(part.tags)
            _read_stance(clause, part, self.language)
            if clause.asks:
                clause.asks = "closing" not in clause.tags
                continue
            is_label = (
                end < len(parts) and parts[end].opener == ":" if number + 1 < len(groups) else introduces
            )
            is_label = is_label or (main + 1 < end and parts[main + 1].opener == ":")
            if main > start and _goes_on_from_looking(parts[main - 1], part):
                lead = Force.DEED
            found = list(predicates(part, self.language))
            for predicate in found:
                force = _force(predicate, part, clause, lead, is_label, sentence.listed)
                force = force if force == Force.DEED else min(force, limit)
                if force:
                    self._claim(clause, Force(force), predicate.verb)
                if "tick" not in predicate.verb.tags:
                    lead = force
            if lead and found and self.language.unspaced:
                self._chain(clause, parts[start:main] + parts[main + 1 : end], Force(lead))
            if not found and not UNSAID.isdisjoint(part.tags):
                lead = 0
            checks = CHECKS & clause.tags or (CHECKS & self.clauses[-2].tags if number else NO_TAGS)
            points_back = (
                len(part.tokens) > 1
                and "pronoun" in part.tokens[0].tags
                and {"passing", "past"} <= part.tokens[1].tags
            )
            is_everything = (len(part.tokens) < 5 and {"all", "passing"} <= part.tags) or (
                len(part.tokens) == 2
                and {"negation", "failure"} <= part.tags
                and "negation" in part.tokens[0].tags
            )
            if (
                limit
                and (
                    checks
                    or points_back
                    or (is_everything and all("passing" in one.verb.tags for one in found))
                )
                and _says_it_passed(clause, part, self.language)
            ):
                self.claims.append(
                    Claim(clause, Force.STATE, part.tokens[0], checks, "", clause.topics, True)
                )
            if not _UNREAL.isdisjoint(part.tags) and not found:
                limit = 0
            elif "background" in part.tags and not found:
                limit = min(limit, Force.HINT)

    def _chain(self, clause: Clause, others: list[Segment], force: Force) -> None:
        """In "プッシュし、デプロイしました" and "已推送并部署", one particle serves both verbs."""
        for part in others:
            edge = part.tokens[-2:] if self.language.verb_last else part.tokens[:2]
            is_verb = (
                part.tokens[-1].text in ("し", "し て") if self.language.verb_last else part.opener == "and"
            )
            if is_verb and (verb := next((token for token in edge if actions_in(token.tags)), None)):
                self._claim(Clause(clause.quote, clause.place, "and", part.tokens, part.tags), force, verb)

    def _claim(self, clause: Clause, force: Force, verb: Token) -> None:
        others = [token for token in clause.about if token is not verb]
        actions, noun = actions_in(verb.tags), ""
        is_light = not verb.tags.isdisjoint(_COMPLETING) or ACTION + "create" in verb.tags
        if is_light and (named := self._action_noun(_beside(verb, clause.about))):
            actions, noun = actions | actions_in(named.tags), stem(named.text)
        self.claims.append(Claim(clause, force, verb, actions, noun, topics_of(others)))

    def _action_noun(self, tokens: list[Token]) -> Token | None:
        """ "The refund" in "the refund for your booking", but not in "the refund amount"."""
        pairs = list(zip(tokens, [*tokens[1:], None], strict=False))
        for token, following in reversed(pairs) if self.language.verb_last else pairs:
            if actions_in(token.tags) and not (following and "about" in following.tags):
                is_compound = self.language.stemmed and following and actions_in(following.tags)
                if not is_compound or (following and "light" in following.tags):
                    return token
        return None


def _goes_on_from_looking(before: Segment, part: Segment) -> bool:
    """As in "I found the order and issued the refund"."""
    has_object = len(part.tokens) > 2 and "definite" in part.tokens[1].tags
    return "background" in before.tokens[0].tags and part.opener == "and" and has_object


def _beside(verb: Token, tokens: list[Token]) -> list[Token]:
    """The other words of a clause, less those before a comma that are no part of this verb's phrase."""
    at = next((at for at, token in enumerate(tokens) if token is verb), len(tokens))
    has_object = at + 1 < len(tokens) and "definite" in tokens[at + 1].tags
    commas = (n for n in range(1, at) if tokens[n] is _COMMA)
    start = max((n for n in commas if tokens[n - 1].text == "し" or (has_object and n == at - 1)), default=0)
    # "I issued a voucher for your booking" issued no booking.
    has_own_object = at + 1 < len(tokens) and at > 0 and "speaker" in tokens[at - 1].tags
    after = tokens[at + 1 :]
    if has_own_object and "preposition" not in after[0].tags:
        after = list(takewhile(lambda token: "preposition" not in token.tags, after))
    return tokens[start:at] + after


def _joined(parts: list[Segment]) -> list[Token]:
    if len(parts) == 1:
        return parts[0].tokens
    return [token for at, part in enumerate(parts) for token in [_COMMA][:at] + part.tokens]


def _groups(parts: list[Segment]) -> list[tuple[int, int, int]]:
    """For each clause, its first segment, the one with its verb, and its end."""
    groups: list[tuple[int, int, int]] = []
    start = 0
    for at, part in enumerate(parts):
        is_last = at + 1 == len(parts)
        is_label = not is_last and parts[at + 1].opener == ":" and part.opener != ":"
        if part.has_verb or "passing" in part.tags:
            groups.append((start, at, at + 1))
            start = at + 1
        elif groups and start == at and part.opener in (",", "and", ":") and not is_label:
            groups[-1] = (*groups[-1][:2], at + 1)
            start = at + 1
        elif is_last or parts[at + 1].opener in ("contrast", "reason", "thus"):
            groups.append((start, at, at + 1))
            start = at + 1
    return groups


def _question_start(text: str, parts: list[Segment], language: Language) -> int:
    """In "I sent it, is there anything else?", only the last segment is asked."""
    is_asked = text.rstrip("*_ )").endswith(_QUESTION_MARKS) or (
        parts and "question" in parts[-1].tokens[-1].tags
    )
    if not is_asked:
        return len(parts)
    if language.unspaced:
        return len(parts) - 1
    opening = (
        at for at, part in enumerate(parts) if not part.tokens[0].tags.isdisjoint({"asking", "closing"})
    )
    return next(opening, 0)


def _limit_under(heading: Clause) -> int:
    """What a sentence leaves to the items of the list under it."""
    if not heading.is_real:
        return 0
    if not heading.tags.isdisjoint({"modal", "plan"}):
        return 0
    return Force.HINT if heading.tags & {"background", "negation"} or heading.fails else Force.DEED


def _force(
    predicate: Predicate, part: Segment, clause: Clause, lead: int | None, is_label: bool, listed: bool
) -> int:
    force, tags = predicate.force, part.tags
    is_fresh = "fresh" in tags or ("tick" in clause.tags and "tick" not in predicate.verb.tags)
    goes_on = predicate.is_bare and part.opener in (",", "and")
    if (
        goes_on
        and lead is not None
        and (lead in (0, Force.DEED) or (lead, part.opener) == (Force.NEWS, "and"))
    ):
        return lead
    if "base" in predicate.verb.tags and force == Force.HINT:
        return lead or 0
    if "earlier" in tags and not is_fresh and (force < Force.DEED or "ago" in tags):
        return 0
    if force == Force.DEED:
        return force
    if "agent" in tags and _names_another(part):
        return 0
    if force <= Force.STATE and not is_fresh and _is_a_rule(part):
        return 0
    if "background" in tags or (part.opener == "reason" and not is_fresh):
        return Force.HINT
    if force == Force.STATE and is_fresh:
        return Force.NEWS
    is_report = predicate.is_bare and len(part.tokens) > 1 and not is_label
    is_value = part.opener == ":" and not lead
    if force == Force.STATE and "copula" not in tags and (is_label or listed or is_value) and not is_report:
        return 0 if is_label and predicate.is_bare and len(part.tokens) == 2 else Force.HINT
    return force


def _is_a_rule(part: Segment) -> bool:
    """ "It is frozen until you pay" tells how things work. "It is frozen until June 1" does not."""
    has_date = any(tag.startswith((MONTH, WEEKDAY)) for tag in part.tags)
    return not part.tags.isdisjoint({"habit", "condition"}) or ("sequence" in part.tags and not has_date)


def _names_another(part: Segment) -> bool:
    """ "By the seller", but not "by email" or "by $5"."""
    at = next(at for at, token in enumerate(part.tokens) if "agent" in token.tags)
    rest = part.tokens[at + 1 : at + 2]
    return (
        bool(rest)
        and not any("duration" in token.tags for token in part.tokens[at + 1 : at + 4])
        and rest[0].text[0].isalpha()
        and not is_name(rest[0].text)
        and not any(":" in tag for tag in rest[0].tags)
    )


def _read_stance(clause: Clause, part: Segment, language: Language) -> None:
    if not clause.is_real or part.tags.isdisjoint({"negation", "failure", "implied", "ceasing"}):
        return
    before = part.tags if language.verb_last else NO_TAGS
    for token in part.tokens:
        if "failure" in token.tags and before.isdisjoint(
            {"modal"} if language.verb_last else {"negation", "modal"}
        ):
            clause.fails = True
        if "implied" in token.tags and before.isdisjoint({"negation", "plan"}) and "failure" not in part.tags:
            is_denied = token is part.tokens[0] and "negation" in part.tags and "ceasing" not in part.tags
            clause.implies |= not is_denied  # "The new version isn't out"
        before |= token.tags
    if "failure" in part.tags:
        return
    is_negative = "negation" in part.tags
    if is_negative and "enough" in part.tags:
        clause.fails = True
    elif "ceasing" in part.tags and (is_negative or any(map(ceases, part.tokens))):
        clause.ceases = part.tags.isdisjoint({"plan", "speaker", "yet"})
    elif is_negative and "modal" not in part.tags:
        is_about_work = "past" in part.tags
        clause.denies = is_about_work or not part.tags.isdisjoint(
            {"done", "light", "deed", "happened", "speaker", "yet", "perfect"}
        )


def _says_it_passed(clause: Clause, part: Segment, language: Language) -> bool:
    if not clause.is_real or clause.tags & {"earlier", "sequence", "background"}:
        return False
    if "negation" in part.tags:
        return "failure" in part.tags and not clause.fails and part.tags.isdisjoint({"modal", "plan"})
    for token in part.tokens:
        if "passing" in token.tags or "tick" in token.tags:
            return not clause.fails and not (language.verb_last and part.tags & {"modal", "plan"})
        if not UNSAID.isdisjoint(token.tags) or "purpose" in token.tags:
            break
    return False
