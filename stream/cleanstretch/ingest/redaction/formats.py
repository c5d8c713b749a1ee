"""Finds values that are sensitive by their form: keys, card numbers and email addresses.

Each format has a hint, an RE2 pattern that matches wherever the format might, in plain text and in its JSON
encoding alike. One pass over all hints tells which of the dearer finders need to run.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Span = tuple[int, int]


class Format(NamedTuple):
    hint: str
    find: Callable[[str], Iterator[Span]]


_KEY_SHAPES = "|".join(
    [
        r"sk-(?:ant|proj|svcacct|admin|or|live|test)-[A-Za-z0-9_-]{16,}",  # Anthropic, OpenAI, OpenRouter
        r"sk-[A-Za-z0-9]{20,}[A-Za-z0-9_-]*",
        r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}",  # Stripe
        r"(?:AKIA|ASIA)[A-Z0-9]{16,}",  # AWS
        r"(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{20,}",
        r"(?:glpat-|AIza|GOCSPX-|ya29\.|pypi-AgE)[A-Za-z0-9_-]{20,}",  # GitLab, Google, PyPI
        r"(?:xox[abeprs]|xapp)-[0-9][A-Za-z0-9-]{10,}",  # Slack
        r"(?:hf_|npm_|gsk_|xai-|shpat_|dop_v1_)[A-Za-z0-9]{30,}",
        r"SG\.[A-Za-z0-9_-]{16,64}\.[A-Za-z0-9_-]{16,}",  # SendGrid
    ]
)
_JWT = r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{2,}\.[A-Za-z0-9_.-]*[A-Za-z0-9_-]"
# A key may follow an escape such as \n or %20, but not a letter: "task-..." holds no "sk-" key.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_EMAIL = r"\w(?:[\w.%+-]|'(?=\w)){0,63}+@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}"
EMAIL = re.compile(_EMAIL)

_CARD = re.compile(
    r"(?<![A-Za-z0-9])(?<![0-9]\.)(?=[2-6])(?=("
    r"[0-9]{13,19}(?!\.[0-9]{2}|\.[1-9])"
    r"|[0-9]{4}([ .\xa0-])(?:[0-9]{6}\2[0-9]{4,5}|[0-9]{4}\2[0-9]{4}\2[0-9]{2,4}(?:\2[0-9]{3})?)"
    r")(?![A-Za-z0-9]))"
)
_CARD_SEPARATORS = str.maketrans("", "", " .\xa0-")
_ISSUED = re.compile(
    r"4(?:\d{12}|\d{15}|\d{18})"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|220[0-4])\d{12}"  # Mastercard, Mir
    r"|3[47]\d{13}"  # American Express
    r"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?"  # Diners Club
    r"|35(?:2[89]|[3-8]\d)\d{12}"  # JCB
    r"|(?:6011|64[4-9]\d|6[25]\d\d)\d{12}(?:\d{3})?"  # Discover, UnionPay
    r"|(?:50(?:18|20|38)|5893|6304|6759|676[1-3])\d{12}(?:\d{3})?",  # Maestro
    re.ASCII,
)


def card_digits(text: str) -> str | None:
    """The digits, if the text is a number that an issuer could have given out."""
    digits = text.translate(_CARD_SEPARATORS)
    if not _ISSUED.fullmatch(digits):
        return None
    doubled = sum(sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return digits if (doubled + sum(map(int, digits[::-2]))) % 10 == 0 else None


def _cards(text: str) -> Iterator[Span]:
    taken = 0
    for match in _CARD.finditer(text):
        number, separator = match.groups()
        # A last group of three is more often the security code than a part of the number.
        readings = [number[:19], number] if separator and len(number) > 19 else [number]
        if match.start() >= taken and (card := next(filter(card_digits, readings), None)):
            taken = match.start() + len(card)
            yield match.start(), taken


def _matches(pattern: str) -> Callable[[str], Iterator[Span]]:
    """Finds the pattern's first group."""
    compiled = re.compile(pattern)
    return lambda text: (match.span(1) for match in compiled.finditer(text))


SECRETS = [
    Format(_KEY_SHAPES, _matches(f"{_START}({_KEY_SHAPES})")),
    Format(r"eyJ[A-Za-z0-9_-]{8}", _matches(f"(?<![A-Za-z0-9_-])({_JWT})")),
    Format(
        r"(?i:bearer) +[\w.~+/-]{8}",
        _matches(r"(?i:bearer) ++(?![A-Za-z][a-z-]*+\.?(?![\w.~+/-]))([\w.~+/-]{7,}[\w~+/-]=*)"),
    ),
    Format(
        r"(?i:authorization)[\\\"':= ]+(?i:basic|token) ",
        _matches(r"(?i:authorization)[\\\"':= ]{1,8}(?i:basic|token) ([\w.~+/-]{8,}=*)"),
    ),
    Format(
        r"PRIVATE KEY",
        # A key that was cut short has no last line.
        _matches(
            r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[A-Za-z0-9+/=\s:,.]|\\+[nr]|-(?!-))*+"
            r"(?:-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?)"
        ),
    ),
    Format(r"://[^ /:]*:[^ /]+@", _matches(r"://[^\s/:\"']{0,128}+:([^\s/\"']{1,256})@(?=[\w\[])")),
    Format(r"hooks\.slack\.com/", _matches(r"hooks\.slack\.com/services/([A-Za-z0-9/_]{20,})")),
]
CARDS = Format(r"(?:^|[^0-9]|\\u00..)[2-6][0-9]{3}(?:[ .\x{a0}-]?[0-9]){9}", _cards)
EMAILS = Format(r"@[^ @]+\.", _matches(rf"(?:(?<![\w\\])|(?<=\\[nrt])|(?<=\\)(?![nrt]))({_EMAIL})"))
