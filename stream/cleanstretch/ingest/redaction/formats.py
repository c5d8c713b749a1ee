"""Finds values that are sensitive by their form: keys, card numbers and email addresses.

Each format has a hint, an RE2 pattern that matches wherever the format might, in plain text and in its JSON
encoding alike. One pass over all hints tells which of the dearer finders need to run.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cleanstretch.ingest.redaction import vendors

Span = tuple[int, int]


class Format(NamedTuple):
    hint: str
    find: Callable[[str], Iterator[Span]]


_JWT = r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{2,}\.[A-Za-z0-9_.-]*[A-Za-z0-9_-]"
AFTER_AN_ESCAPE = (
    r"(?<=\\[bfnrtv])|(?<=%[0-9A-Fa-f]{2})|(?<=%25[0-9A-F]{2})|(?<=\\x[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4})"
    r"|(?<=[\[;][0-9]m)|(?<=[\[;][0-9]{2}m)"
)
"""An escape or a terminal's colour code ends in a letter or a digit, and yet a new word begins after it."""
# "task-..." holds no "sk-" key.
_START = rf"(?:(?<![A-Za-z0-9])|{AFTER_AN_ESCAPE})"
_EMAIL = r"\w(?:[\w.%+-]|'(?=\w)){0,63}+@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}"
EMAIL = re.compile(_EMAIL)

_CARD_SEPARATOR = re.compile("%20|&nbsp;| - |  |[ .+_\xa0\u2009\u202f\u2011\u2013-]")
_CARD = re.compile(
    rf"(?=[2-6][0-9]{{3}}){_START}(?<![0-9]\.)(?=("
    r"[0-9]{13,19}(?!\.[0-9]{2}|\.[1-9])"
    rf"|[0-9]{{4}}({_CARD_SEPARATOR.pattern})"
    r"(?:[0-9]{6}\2[0-9]{4,5}|[0-9]{4}\2[0-9]{4}\2[0-9]{2,4}(\2[0-9]{3})?)"
    r")(?![A-Za-z0-9]))"
)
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
    digits = _CARD_SEPARATOR.sub("", text)
    if not _ISSUED.fullmatch(digits):
        return None
    doubled = sum(sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return digits if (doubled + sum(map(int, digits[::-2]))) % 10 == 0 else None


def _cards(text: str) -> Iterator[Span]:
    taken = 0
    for match in _CARD.finditer(text):
        number, _, last_three = match.groups()
        # A last group of three is more often the security code than a part of the number.
        readings = [number.removesuffix(last_three), number] if last_three else [number]
        if match.start() >= taken and (card := next(filter(card_digits, readings), None)):
            taken = match.start() + len(card)
            yield match.start(), taken


def _matches(pattern: str) -> Callable[[str], Iterator[Span]]:
    """A finder for the pattern's first group. The pattern is compiled when a hint first calls for it."""
    return lambda text: (match.span(1) for match in re.finditer(pattern, text))


_NO_VARIABLE = r"(?![{<*]|\[[a-z]+\]|%[s(]|\$(?:[{(]|[A-Z_]+@))"
_SESSION_COOKIES = (
    r"JSESSIONID|jsessionid|PHPSESSID|SessionId|sessionid|connect\.sid|laravel_session|csrftoken"
)

SECRETS = [
    Format(vendors.HINT, _matches(f"{_START}({vendors.KEYS})")),
    Format(r"eyJ[A-Za-z0-9_-]{8}", _matches(f"(?=eyJ)(?:(?<![A-Za-z0-9_-])|{AFTER_AN_ESCAPE})({_JWT})")),
    Format(
        r"(?i:bearer)(?: +|%20)[\w.~+/-]{8}",
        _matches(r"(?i:bearer)(?: ++|%20)(?![A-Za-z][a-z-]*+\.?(?![\w.~+/-]))([\w.~+/-]{7,}[\w~+/-]=*)"),
    ),
    Format(
        r"(?i:authorization)[\\\"':=,*\] ]+(?i:basic|token|bot|key|api-?key|ssws|ntlm) ",
        _matches(
            r"(?i:authorization)[\\\"':=,*\] ]{1,8}(?i:basic|token|bot|key|api-?key|ssws|ntlm) "
            r"(?![a-z]++(?![\w=]))([\w.~+/-]{8,}=*)"
        ),
    ),
    Format(
        r"PRIVATE KEY",
        # A key that was cut short has no last line.
        _matches(
            r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[A-Za-z0-9+/=\s:,.]|\\+[nr]|-(?!-))*+"
            r"(?:-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?)"
        ),
    ),
    Format(
        r":\\*/\\*/[^ /:]*:[^ ]+@",
        _matches(
            rf":\\?/\\?/[^\s/:\"']{{0,128}}+:{_NO_VARIABLE}(?![0-9]{{1,5}}[/?#,;])"
            r"((?:[^\s\"'@]{1,256}+@(?=[^\s/\"'@?,]{0,64}@)){0,4}[^\s\"'@]{1,256}+)@(?=[\w\[])"
        ),
    ),
    Format(r"://[\w-]{20,}@", _matches(r"://((?=[\w-]*[0-9])[\w-]{20,}+)@(?=\w)")),
    Format(r"@(?:tcp|unix)\(", _matches(rf"\w:{_NO_VARIABLE}([^\s:\"']{{1,128}})@(?:tcp|unix)\(")),
    Format(r"jdbc:oracle:", _matches(rf"jdbc:oracle:\w++:\w++/{_NO_VARIABLE}([^\s@]{{1,128}}+)@")),
    Format(
        r"hooks\.slack\.com/|/api/webhooks/",
        _matches(r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|\.com/api/webhooks)/([\w/-]{20,})"),
    ),
    Format(
        f"(?:{_SESSION_COOKIES})=", _matches(rf"(?:{_SESSION_COOKIES})=((?=[\w.%:-]*[0-9])[\w.%:+/-]{{8,}})")
    ),
    Format(
        r"-b[ \\\"']+\w*(?i:sess|sid|auth|token)",
        _matches(r"\s-b [\"']?\w{0,32}(?i:sess|sid|auth|token)\w{0,32}=([^\s;\"'$\\]{6,})"),  # curl's cookie
    ),
    Format(
        r"\$(?:2[aby]|argon2(?:id?|d)|[156y]|apr1)\$",
        _matches(r"(\$(?:2[aby]|argon2(?:id?|d)|[156y]|apr1)\$[\w./$=,+]{20,})"),  # a password's hash
    ),
]
CARDS = Format(
    rf"(?:^|[^0-9]|\\u....|\\x..|%(?:25)?..)[2-6][0-9]{{3}}(?:(?:{_CARD_SEPARATOR.pattern})?[0-9]){{9}}",
    _cards,
)
EMAILS = Format(r"@[^ @]+\.", _matches(rf"(?:(?<![\w\\])|(?<=\\[nrt])|(?<=\\)(?![nrt]))({_EMAIL})"))
