"""An agent's statements mostly differ only in the values that they look for, so one reading serves many."""

import re
from itertools import count

from cleanstretch_detectors.sql.reading import Layout

STAND_IN = "918273645"
"""Starts each number or string that takes the place of a value."""

# One statement whose strings every dialect ends at the same place: no comment, escape, prefix or other
# quoting. BETWEEN compares its bounds with each other, so those may hold no condition.
_PLAIN = re.compile(
    r"""\s*+(?=(?:select|with|update|delete)\b)(?:
        between\s++(?:\d++|'[\w :.-]++')\s++and\b | (?!between\b)\w++(?!') | [\s(),.*=<>!+:|%?]++
      | -(?!-) | /(?![*/]) | '[^'\\\0*]++'(?!') | "\w++"
    )*+;?\s*+""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# A whole condition of the form `column = value`. Other strings are matched only to be passed over.
_CONDITION = re.compile(
    r"""'[^']*+'
      | (?P<lead>\b(?:where|and|or|on)\s[\s(]*+(?!(?:true|false|null)\b)(?:[a-z_]\w*+\.)?(?P<column>[a-z_]\w*+)
            \s*+(?:[<>!]?=|<>|[<>])\s*+)
        (?:(?P<string>'[^'?]++')|\d{1,18}+(?:\.\d{1,18}+)?)
        (?=\s*+(?:[);]|$)|\s++(?:and|or|where|order|group|limit|join|left|inner|returning)\b)""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def shape_of(text: str, layout: Layout) -> str:
    """The text with stand-ins for the values that it compares with columns other than the tenant's."""
    if not _PLAIN.fullmatch(text):
        return text
    kept = {layout.key, *(name for _, scoping in layout.tables for name in (scoping.key, scoping.link))}
    numbers = count()

    def lifted(found: re.Match[str]) -> str:
        if not found["lead"] or found["column"].lower() in kept:
            return found[0]
        quote = "'" if found["string"] else ""
        return f"{found['lead']}{quote}{STAND_IN}{next(numbers)}{quote}"

    return _CONDITION.sub(lifted, text)
