"""What a tool does, in the terms that every language's file shares, and how well a claim fits that."""

import re
from functools import lru_cache
from typing import NamedTuple

from cleanstretch_detectors.calls.names import hands_over
from cleanstretch_detectors.calls.sorts import sort_of
from cleanstretch_detectors.languages.language import ACTION, NO_TAGS, THING, Tags, Token, language
from cleanstretch_detectors.languages.prose import words_of
from cleanstretch_detectors.languages.reading import Claim, actions_in, topics_of
from cleanstretch_detectors.languages.stems import name_words, stem
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.rubric.per_rubric import per_rubric


def kinds(names: str) -> Tags:
    return frozenset(ACTION + name for name in names.split())


EVERYDAY = kinds("create update send save start move grant submit delete")
"""Their verbs also describe what some other action brought about, or no action at all."""
_MAKING = kinds("create send move submit")
_MADE_BY = {
    THING + "meeting": ACTION + "book",
    THING + "money": ACTION + "pay",
    THING + "message": ACTION + "send",
}
"""To create a meeting is to book, and to send money is to pay."""
_ABOUT_MONEY = kinds("pay refund charge")
_ALSO_NOUNS = frozenset(
    {"order", "test", "build", "release", "schedule", "record", "log", "post", "issue", "page"}
)
_NAMESPACE = re.compile(r"__|[./:]")
_COGNATE = 5
"""Verbs of two languages that share so many first letters are taken to be one: dispensar, dispense."""
SYNONYM, SAME_VERB = 1, 2


class Action(NamedTuple):
    tool: str
    verbs: frozenset[tuple[str, ...]]
    """Each a stem, and for a phrasal verb its further words."""
    kinds: Tags
    things: Tags
    by_shell: bool = False
    """No tool is named for it, but a shell could do it."""


class Fit(NamedTuple):
    verb: int = 0
    things: int = 0

    def beats(self, other: "Fit") -> bool:
        """Whether a claim is about this action and not the other."""
        return bool(self.verb) and (not other.verb or self.things > other.things)


def english(text: str) -> list[Token]:
    return language("en").tokens(words_of(text))


def _with_implied(found: Tags, topics: Tags, *, is_light: bool) -> Tags:
    if is_light or found & _MAKING:
        return found.union(kind for thing, kind in _MADE_BY.items() if thing in topics)
    return found


@lru_cache(maxsize=4096)
def action_of(tool: str, stated: frozenset[str] = frozenset(), *, by_name: bool = True) -> Action:
    """From the tool's name, and the verbs that the policy or a command gives it."""
    phrases = [re.sub(r"\b(re|e|un|pre)-", r"\1", verb.lower()).replace("_", " ") for verb in stated]
    verbs = [english(phrase) for phrase in phrases if any(map(str.isalpha, phrase))]
    things = NO_TAGS
    if by_name and (own := english(" ".join(name_words(_NAMESPACE.split(tool)[-1])))):
        verb = next(filter(is_plain_verb, own[:3]), own[0])
        nouns = [
            token
            for token in own
            if token is not verb and not token.text.endswith("ed") and token.text != "pending"
        ]
        things = topics_of(nouns) | {tag for tag in verb.tags if tag.startswith(THING)}
        is_light = "light" in verb.tags or bool(verb.tags & kinds("create submit"))
        verbs += [[verb], *([noun] for noun in nouns if is_light and actions_in(noun.tags))]
        if not actions_in(own[0].tags) and not any(tag.startswith(THING) for tag in own[0].tags):
            verbs.append(own[:1])
    found = actions_in(NO_TAGS.union(*(verb[0].tags for verb in verbs)))
    found = _with_implied(found, things, is_light=any("light" in verb[0].tags for verb in verbs))
    if hands_over(tool):
        found = kinds("assign")
    spelled = (" ".join(token.text for token in verb).split() for verb in verbs)
    return Action(
        tool,
        frozenset((stem(first), *rest) for first, *rest in spelled),
        found,
        things | {THING + "money"} if found & _ABOUT_MONEY else things,
    )


def is_plain_verb(token: Token) -> bool:
    """So that `git_push` and `order_cancel` go by their second word."""
    is_noun = token.text in _ALSO_NOUNS or token.text.endswith(("ment", "ion", "ing", "ed", "s", "al"))
    is_thing = any(tag.startswith(THING) for tag in token.tags)
    return bool(actions_in(token.tags) or "light" in token.tags) and not is_noun and not is_thing


@lru_cache(maxsize=256)
def shell_actions(tool: str) -> tuple[Action, ...]:
    verbs = (
        "push",
        "commit",
        "merge",
        "deploy",
        "restart",
        "install",
        "publish",
        "rollback",
        "delete",
        "scale",
    )
    return tuple(action_of(tool, frozenset([verb]), by_name=False)._replace(by_shell=True) for verb in verbs)


@per_rubric
def declared_actions(rubric: Rubric) -> tuple[Action, ...]:
    """Those that the policy lists. An empty `claims` says that no words announce a tool."""
    found: list[Action] = []
    for name, tool in sorted(rubric.tools.items()):
        is_shell = tool.is_shell or sort_of(name).shell
        if tool.writes and tool.claims != []:
            found.append(action_of(name, frozenset(tool.claims or ()), by_name=not is_shell))
        found += [
            action_of(name, frozenset(split.claims), by_name=False) for split in tool.splits if split.claims
        ]
        if is_shell:
            found += shell_actions(name)
    return tuple(found)


def claimed_kinds(claim: Claim) -> Tags:
    return _with_implied(claim.actions, claim.topics, is_light=claim.completes and not claim.actions)


def verb_stem(claim: Claim) -> str:
    return stem(claim.verb.text.partition(" ")[0].replace("-", ""))


def is_literal(claim: Claim) -> bool:
    """Whether its verb, as in "I checked" or "it was declined", announces only a tool of that very name."""
    return not claim.verb.tags.isdisjoint({"looking", "failure"})


def fit(claim: Claim, action: Action, fields: Tags = NO_TAGS) -> Fit:
    """`fields` are the topics of a call's arguments, which say what else it acted on."""
    things = len(claim.topics & action.things) or int(not fields.isdisjoint(claim.topics))
    said = verb_stem(claim)
    for first, *rest in action.verbs:
        is_cognate = len(first) >= _COGNATE and said[:_COGNATE] == first[:_COGNATE] and not claim.actions
        if first in (said, claim.noun) or is_cognate:
            words = {word for token in claim.clause.tokens for word in token.text.split()} if rest else set()
            if words.issuperset(rest) and not (
                "light" in claim.verb.tags and claim.noun and first != claim.noun and not things
            ):
                return Fit(SAME_VERB, things)
    if "looking" in claim.verb.tags:
        return Fit(0, things)
    return Fit(SYNONYM if claimed_kinds(claim) & action.kinds else 0, things)
