"""The forms that a policy's verbs take in a sentence, and the verbs in a tool's name."""

import re
from functools import lru_cache

from cleanstretch_detectors.languages import words

_PRINCIPAL_PARTS = words.words(
    "begin/began/begun bid/bid bind/bound break/broke/broken bring/brought build/built buy/bought "
    "cast/cast catch/caught choose/chose/chosen cut/cut deal/dealt do/did/done draw/drew/drawn "
    "drive/drove/driven feed/fed find/found fly/flew/flown forbid/forbade/forbidden "
    "forget/forgot/forgotten freeze/froze/frozen get/got/gotten give/gave/given go/went/gone hang/hung "
    "hide/hid/hidden hit/hit hold/held keep/kept lay/laid lead/led leave/left lend/lent let/let light/lit "
    "make/made meet/met pay/paid put/put quit/quit read/read ride/rode/ridden ring/rang/rung run/ran/run "
    "seek/sought sell/sold send/sent set/set shoot/shot show/shown shrink/shrank/shrunk shut/shut "
    "speak/spoke/spoken spend/spent spin/spun split/split stand/stood stick/stuck strike/struck "
    "sweep/swept take/took/taken teach/taught tear/tore/torn tell/told throw/threw/thrown wake/woke/woken "
    "win/won wind/wound write/wrote/written"
)
_IRREGULAR = {base: forms for base, *forms in (parts.split("/") for parts in _PRINCIPAL_PARTS)}
_PREFIX = re.compile(r"(re|un|over|under|with|pre|up|out|broad|fore|for|off)?(.+)")
_NOUN_ENDINGS = (
    ("scribe", "scription"),
    ("solve", "solution"),
    ("end", "ension"),
    ("mit", "mission"),
    ("voke", "vocation"),
    ("fy", "fication"),
    ("ply", "plication"),
    ("ister", "istration"),
    ("add", "addition"),
    ("ose", "osure"),
    ("ase", "asure"),
    ("ver", "very"),
    ("te", "tion"),
    ("ct", "ction"),
)
_SPELLINGS = (("ise", "ize"), ("ize", "ise"), ("yse", "yze"), ("yze", "yse"))
_SHORT_ENDING = re.compile(r"(?:^|[^aeiou]|qu)[aeiou][^aeiouwxy]$")
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\*")
_NAMESPACE = re.compile(r"__|[./:]")


def _spellings(verb: str) -> list[str]:
    return [verb, *(verb[:-3] + other for ending, other in _SPELLINGS if verb.endswith(ending))]


def _stems(verb: str) -> list[str]:
    """What a suffix joins. Stress decides whether a consonant doubles, so both spellings are given."""
    if verb.endswith("e"):
        return [verb[:-1]]
    if verb.endswith("c"):
        return [verb, verb + "k"]
    return [verb, verb + verb[-1]] if _SHORT_ENDING.search(verb) else [verb]


@lru_cache(maxsize=4096)
def past_forms(verb: str) -> frozenset[str]:
    """Its past tense and participle, among spellings that are not words and so never match."""
    if verb.endswith("ed") and not verb.endswith("eed") and verb not in ("embed", "shred"):
        return frozenset([verb])
    forms = {stem + "ed" for spelling in _spellings(verb) for stem in _stems(spelling)}
    if verb.endswith("y"):
        forms.add(verb[:-1] + "ied")
    if any(verb in known for known in _IRREGULAR.values()):
        forms.add(verb)
    forms.update(_IRREGULAR.get(verb, ()))
    if parts := _PREFIX.fullmatch(verb):
        forms.update((parts[1] or "") + form for form in _IRREGULAR.get(parts[2], ()))
    return frozenset(forms)


@lru_cache(maxsize=4096)
def noun_forms(verb: str) -> frozenset[str]:
    """The names of the act, in the singular: refund, cancellation, booking, payment, removal."""
    forms = set()
    for spelling in _spellings(verb):
        forms |= {spelling, spelling + "ment"}
        forms |= {stem + suffix for stem in _stems(spelling) for suffix in ("ation", "ing", "al")}
        forms |= {verb.removesuffix(ending) + noun for ending, noun in _NOUN_ENDINGS if verb.endswith(ending)}
    return frozenset(forms)


def singular(noun: str) -> str:
    if noun[-1:] != "s":
        return noun
    if noun.endswith("ies"):
        return noun[:-3] + "y"
    if noun.endswith(("sses", "ches", "shes", "xes")):
        return noun[:-2]
    return noun if noun.endswith(("ss", "us", "is", "sms")) else noun.removesuffix("s")


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a tool's or a field's name, in any casing convention, without its namespace."""
    return tuple(word.lower() for word in _NAME_WORD.findall(_NAMESPACE.split(name)[-1]))


def normal(verb: str) -> str:
    """A policy's verb as the lexicon knows it: `Roll_Back` is "roll back", and `re-book` is "rebook"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\b(re|e|un|pre)-", r"\1", verb.lower())))


def verbs_in_name(name: str) -> frozenset[str]:
    """The name's first word, unless that is a prefix (`jira_create_issue`); for `issue_refund`, both."""
    parts = name_words(name)
    if not parts:
        return frozenset()
    at = next((index for index, word in enumerate(parts[:2]) if word in words.ACTIONS | words.LIGHT), 0)
    verbs = {parts[at]} - {"*"}
    if parts[at] in words.LIGHT and parts[at + 1 :]:
        verbs.update(lexicon(words.ACTIONS - words.LIGHT).nouns.get(singular(parts[-1]), ()))
    return frozenset(verbs)


class Lexicon:
    """From each form of some verbs back to those verbs. A phrasal verb goes by its first word."""

    def __init__(self, verbs: frozenset[str]) -> None:
        self.bases: dict[str, list[str]] = {}
        self.pasts: dict[str, list[str]] = {}
        self.nouns: dict[str, list[str]] = {}
        for verb in sorted(verbs, key=lambda verb: (-len(verb), verb)):
            head, *rest = verb.split()
            nouns = {head + "".join(rest), "-".join([head, *rest])} if rest else noun_forms(head)
            for table, forms in (
                (self.bases, frozenset(_spellings(head))),
                (self.pasts, past_forms(head)),
                (self.nouns, nouns),
            ):
                for form in forms:
                    table.setdefault(form, []).append(verb)
        self.cues = frozenset(self.pasts).union(words.COMPLETED, words.COMPLETE, words.IDIOM_CUES)
        """A sentence with none of these words claims nothing."""


@lru_cache(maxsize=256)
def lexicon(verbs: frozenset[str]) -> Lexicon:
    return Lexicon(verbs)
