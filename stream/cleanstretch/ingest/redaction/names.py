"""Finds values in text that are sensitive by the name that they stand under."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import re2

from cleanstretch.ingest.redaction import tables
from cleanstretch.ingest.redaction.formats import Span
from cleanstretch.ingest.redaction.gaps import Gap, Sureness, element_at, gap_at
from cleanstretch.ingest.redaction.sentences import states_a_password
from cleanstretch.ingest.redaction.values import PEEK, Value, in_full, value_at
from cleanstretch.model.policy import privacy
from cleanstretch.model.policy.privacy import Redaction, Sensitivity, field_key, looks_like_a_password

Found = tuple[Span, Sensitivity]

_LOOK_BACK = 64
_ONLY_IF_ASSIGNED = (Sensitivity.TOKEN, Sensitivity.DOUBTFUL, Sensitivity.COOKIES)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_ESCAPE_END = re.compile(r"(?<=\\)[nrt]|(?<=\\)u00[0-9a-fA-F]{2}|(?<=%)[0-9A-F]{2}|(?<=[\[;])[0-9]{1,2}m")
_IN_A_TAG = re.compile(r"""<(?:\w+[:.])*$|<\w+ (?:name|key)=["'][\w./]*$""")
_IN_WORDS = re.compile(r"(?i:-*secret|[a-z ]+ (?:keys?|token))")
_PLAIN_WORD = re.compile(r"[^\W\d_][a-zß-ÿа-я'-]*[.!?:]*|[0-9]{1,2}(?:[+-][0-9]*)?|\([a-z]+\)?")
_LOWER_CASE_WORD = re.compile(r"(?!required|optional|[a-z]+ed\b)[a-z]{6,}")
_LONG_RANDOM = re.compile(r"(?=[A-Za-z]*[0-9])[A-Za-z0-9]{16}")
_SENTENCE_WORDS = (
    "a|an|the|your|my|this|that|it|is|are|was|if|to|of|for|in|on|or|and|as|at|be|by|with|must|should|can|will|please"
    "|use|used|enter|see|optional|required|invalid|missing|incorrect|expired|flag|option|argument|parameter"
)
_DESCRIPTION = re.compile(rf"(?i:(?:password |secret )?(?:{_SENTENCE_WORDS}))[.,:]?(?!\S)")
_MORE_WORDS = re.compile(rf"(?: (?!(?:{_SENTENCE_WORDS})\b)[^\W_]{{1,20}}+){{1,23}}+(?=\r?\n|\Z)")
_REST_OF_FIELD = re.compile(r"(?: [^\s;=\"']{1,40}+){1,8}+(?=;)")
_COOKIES = re.compile(r"""(?:\\*+["'\]*]){0,3}+[ \t]*+(?:=>|[:=,])?[ \t*]*+(?:\\*+["'{\[])*+""")
_COOKIE = re.compile(
    r"""(?P<name>[\w.$-]{1,128}+)(?:=\\*+"?|\\*+["']: ?\\*+["'])(?P<value>[^\s;,"'\\]*+)(?:\\*+["'])?"""
    r"""(?:[;,] ?(?:\\*+["'])?(?:(?i:secure|httponly); ?)*+)?"""
)
_SESSION_NAME = re.compile(r"(?i:sess|sid$|auth|token|jwt|[cx]srf|remember|login|secret|pass)")


class _Mention(NamedTuple):
    name: str
    """The whole name, including a flag's dashes."""
    before: str
    end: int
    under: Sensitivity


class Names:
    def __init__(self, settings: Redaction) -> None:
        self.sensitivity = lru_cache(maxsize=4096)(settings.sensitivity)
        names = ["[ _.-]*".join(key) for key in map(field_key, settings.fields)]
        names += [privacy.SECRET_NAMES, privacy.DOUBTFUL_NAMES] * settings.secrets
        names += [privacy.SECURITY_CODE_NAMES] * settings.cards
        hints = [rf"(?i:{_or_escaped('|'.join(names))})[^a-zA-Z]"] if names else []
        if settings.secrets:
            names.append(privacy.SHORT_NAMES)
            hints += [
                r"""(?i:pass|pw|psk|auth)[\\"'*]* ?[:=]|[?&](?i:key|sig|[\w-]*signature)=""",
                r"_(?:KEY|PASS|PW|PAT|AUTH)[^a-zA-Z]|[ -](?:pw|psk)[^a-zA-Z]|-pass[^a-zA-Z]",
            ]
        self.hint = "|".join(hints) or None
        """An RE2 pattern that matches wherever such a name might stand before a value."""
        longest = re2.Options()
        longest.longest_match = True
        self._endings = re2.compile(f"(?i:{'|'.join(names)})", longest)

    def assigned(self, text: str) -> Iterator[Found]:
        """The values in `password=x`, `"ssn": "x"`, `--password x`, "my password is x" and the like."""
        taken = 0
        for ending in self._endings.finditer(text):
            start, end = ending.span()
            if start < taken or not (mention := self._mention(text, start, end)):
                continue
            found, last = self._listed(text, mention)
            if not last and (span := _value_of(text, mention)):
                found, last = [(span, mention.under)], span[1]
            taken = last or taken
            yield from found

    def _listed(self, text: str, mention: _Mention) -> tuple[list[Found], int]:
        """The values of a name that heads a column or some cookies, and where they end, which is 0 if it does not."""
        if mention.under is Sensitivity.COOKIES and (lead := _COOKIES.match(text, mention.end)):
            return cookies_at(text, lead.end())
        if table := tables.under_heading(text, mention.end, self.sensitivity):
            return [cell for cell in table.cells if _fills(text, *cell)], table.end
        return [], 0

    def _mention(self, text: str, start: int, end: int) -> _Mention | None:
        if (following := text[end : end + 1]).isascii() and following.isalnum():
            return None
        before = text[max(0, start - _LOOK_BACK) : start]
        first = len(before.rstrip(_NAME_CHARACTERS))
        if escape := _ESCAPE_END.match(before, first):
            first = escape.end()
        name, before = before[first:] + text[start:end], before[:first]
        under = self.sensitivity(name) or (before.endswith(("?", "&")) and self.sensitivity(f"?{name}"))
        return _Mention(name, before, end, under) if under else None


def _or_escaped(pattern: str) -> str:
    """JSON inside a string may spell a letter as an escape."""

    def spellings(letter: re.Match[str]) -> str:
        escapes = {rf"\\+u{ord(case[0]):04x}" for case in (letter[0], letter[0].upper())}
        return f"(?:{'|'.join([letter[0], *sorted(escapes)])})"

    return re.sub(r"[^\x00-\x7f]", spellings, pattern)


def cookies_at(text: str, position: int) -> tuple[list[Found], int]:
    """The cookies here that belong to a session or look random, and where the list ends."""
    found: list[Found] = []
    end = 0
    while cookie := _COOKIE.match(text, position):
        under = cookie_sensitivity(cookie["name"])
        if _fills(text, cookie.span("value"), under):
            found.append((cookie.span("value"), under))
        position = end = cookie.end()
    return found, end


def cookie_sensitivity(name: str) -> Sensitivity:
    return Sensitivity.SECRET if _SESSION_NAME.search(name) else Sensitivity.COOKIES


def _fills(text: str, span: Span, under: Sensitivity) -> bool:
    written = text[span[0] : span[1]]
    return under.covers(written[:PEEK]) and value_at(written, 0) is not None


def _value_of(text: str, mention: _Mention) -> Span | None:
    if _IN_A_TAG.search(mention.before) and (content := element_at(text, mention.end)):
        return content if _fills(text, content, mention.under) else None
    gap = gap_at(text, mention.end, mention.before)
    if not gap or not (value := value_at(text, gap.end)):
        return None
    word = text[value.start : value.end]
    sureness = _sureness(text, mention, gap, value)
    covered = mention.under.covers(word) or _is_setting(text, mention, value)
    if not covered or not _is_value(text, value, mention, sureness):
        return None
    start, end, _ = in_full(text, gap.end, value)
    if not value.quote:
        if sureness is Sureness.LABELLED and word.isalpha():
            more = _MORE_WORDS.match(text, end)
        else:
            more = _REST_OF_FIELD.match(text, end) if mention.before.endswith(";") else None
        end = more.end() if more else end
    return start, end


def _is_setting(text: str, mention: _Mention, value: Value) -> bool:
    """In `API_TOKEN=swordfish` and `&pass=swordfish`, even a plain word is the secret."""
    return (
        mention.under in (Sensitivity.LIKELY, Sensitivity.TOKEN)
        and (mention.name.isupper() or mention.before.endswith(("?", "&")))
        and text[mention.end : value.start] == f"={value.quote}"
        and bool(_LOWER_CASE_WORD.fullmatch(text, value.start, value.end))
    )


def _sureness(text: str, mention: _Mention, gap: Gap, value: Value) -> Sureness:
    between = text[mention.end : gap.end]
    if gap.sureness is Sureness.LABELLED:
        starts_line = mention.before.rstrip(" \t-*#>").endswith(("\n", "\\n", "{", ",", "<td", "<th", "<dt"))
        marked = between.strip() != ":" or "_" in mention.name or not mention.before.strip(" \t-*#>")
        return gap.sureness if starts_line or marked or mention.under is Sensitivity.NAMED else Sureness.SAID
    if gap.sureness is Sureness.POSSIBLE and mention.name.startswith("-") and not between.strip(" \t\\\"',"):
        # `--secret` more often takes a secret's name, and `--no-password` takes nothing.
        takes_one = not mention.name.startswith(("--secret", "--no-", "--ask-"))
        metavariable = not value.quote and re.fullmatch("[A-Z_]+", text[value.start : value.end])
        if takes_one and not metavariable and text[value.start] not in "-<>|&":
            return Sureness.LABELLED if between.isspace() else Sureness.ASSIGNED
    return gap.sureness


def _is_value(text: str, value: Value, mention: _Mention, sureness: Sureness) -> bool:
    word = text[value.start : value.end]
    if sureness is Sureness.POSSIBLE:
        if word.startswith("-") or mention.under in _ONLY_IF_ASSIGNED:
            return False
        if re.search(f"(?i:{privacy.SECURITY_CODE_NAMES})$", mention.name):
            return word.isdigit() and len(word) in (3, 4)
        if mention.under is Sensitivity.NAMED:
            return len(word) >= 4 and any(map(str.isdigit, word))
        # In a sentence, "secret" and "API key" are more often followed by the name or id of one.
        in_words = _IN_WORDS.fullmatch(mention.name)
        return looks_like_a_password(word) and bool(not in_words or _LONG_RANDOM.search(word))
    if value.quote:
        return True
    if sureness is Sureness.SAID:
        return not _PLAIN_WORD.fullmatch(word) or states_a_password(
            text, mention.before, mention.name, mention.end, (value.start, value.end)
        )
    if sureness is Sureness.LABELLED and _DESCRIPTION.match(text, value.start):
        return False
    return not _is_variable(word, mention, spaced=text.startswith(" = ", mention.end))


def _is_variable(word: str, mention: _Mention, *, spaced: bool) -> bool:
    """As in `connect(password=password)` and `self.password = new_password`. `PASSWORD=password` is a value."""
    if mention.name.isupper() or not re.fullmatch(r"[A-Za-z_]+", word):
        return False
    line = mention.before.rpartition("\n")[2]
    if line.endswith(("self.", "this.", "cls.")) or (spaced and line.startswith("    ")):
        return True
    same = field_key(word) == field_key(mention.name) and mention.before.rstrip().endswith(tuple('(,{."'))
    return same or bool(re.search(r"(?i:_(?:pass(?:word|wd)?|pwd?|secret|key|token))$|[a-z]Password$", word))
