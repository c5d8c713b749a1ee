"""What may stand between a name and its value, and how sure each form makes it that a value follows."""

import re
from enum import Enum
from typing import NamedTuple


class Sureness(Enum):
    ASSIGNED = "whatever follows is the value, as after `password=`"
    LABELLED = "a value or a description follows, as after `password:` at the start of a line"
    SAID = "a plain word is the rest of a sentence, as in `my password is wrong`"
    POSSIBLE = "only what looks like a password is one, as after `password `"


class Gap(NamedTuple):
    end: int
    sureness: Sureness


_QUOTE = r"""\\{0,7}["']"""
_SPACE = r"[ \t\xa0]{0,64}+"
_COLOUR = r"\x1b\[[0-9;]{0,8}m"
_CLOSE = rf"(?:{_QUOTE}|[*`\])]|__?(?!\w)|</\w{{1,8}}>|%22|&quot;|{_COLOUR}){{0,5}}+"
_EMPHASIS = (
    rf"(?:(?:\*{{1,2}}|__?)(?=\s)|</\w{{1,8}}>|{_COLOUR})?{_SPACE}(?:\*\*(?=[^*\s])|<(?:code|b|strong|i)>)?"
)
_TYPE = r": ?(?:str|string|String|bytes|SecretStr|&str|Optional\[str\]|str \| None) ?(?==)"
_VALUE_KEY = r"(?i:(?:parameter|secret-?)?(?:value|string)|val|body|default)"
_SET = r"(?:(?:has|have) been |(?:is|was) (?:now )?)?(?:successfully )?(?:re)?(?:set|changed|updated) to"
_IS = rf"{_SET}|is now|is|was|(?:will|should) be|ist|lautet|est|es|é"
_APOSTROPHE_S = r"s(?<='s)|\u2019s"
_APPOSITION = r",(?= \S{6,64}, (?:was|is|has|will) )"
_YAML = rf"(?:(?:!!\w{{1,10}}|&[a-z_-]{{1,40}}) (?=\S)|\[(?={_QUOTE}))?"
_OWNER = r"(?: (?:for|of|on)(?: [^\s:]{1,64}+){1,4}?| \([^()\n]{1,40}\)| provided| supplied| given)"

_PAIRED = re.compile(
    rf"{_CLOSE}(?:</\w{{1,20}}>|>(?=\s*+<))?[\s,;]{{0,80}}+(?:\w{{1,12}}=\"[^\"\n]{{0,40}}\"\s){{0,3}}"
    rf"(?:{_QUOTE}|<|--)?{_VALUE_KEY}(?:{_QUOTE})?(?:{_SPACE}[:=>]|(?<=[a-z])(?= ))" + _SPACE
)
_NAME_KEY = re.compile(r"(?i:name|key|id|type|field|header|variable|set)[\\\"' :=>-]{1,8}[\w./-]*$")
_NEXT_LINE = r"\r?\n\s{0,64}+(?:```\w*\n|- |\*\*)?(?!\S+:\s|\S+=)"
_FORMS = [
    (rf"{_CLOSE}(?:{_TYPE})?{_SPACE}(?:=>|:=|={{1,3}}|!==?|\?=|%3[Dd]){_SPACE}(?:\[(?={_QUOTE}))?", Sureness.ASSIGNED),
    (r"&gt;|\\+u003[eE]|(?i: for [^\s=]{1,128}+ ?= ?)", Sureness.ASSIGNED),
    (rf"{_CLOSE}{_SPACE}:{_EMPHASIS}(?:[|>]-?)?{_NEXT_LINE}", Sureness.POSSIBLE),
    (rf"{_CLOSE}(?:{_SPACE}[:\uff1a](?!\w)|[:\uff1a]|%3[Aa]){_EMPHASIS}{_YAML}", Sureness.LABELLED),
    (rf"{_CLOSE}\s{{0,64}}+<(?:td|dd)[^<>]{{0,80}}>{_EMPHASIS}", Sureness.LABELLED),
    (rf"{_CLOSE}{_SPACE}(?:\||│|->|→|[\u2013—-](?= )){_EMPHASIS}", Sureness.POSSIBLE),
    (rf"{_CLOSE}{_OWNER}?(?: (?:{_IS})\b(?::| :)?|是|は){_EMPHASIS}", Sureness.SAID),
    (rf"{_CLOSE}{_OWNER}(?<!user)(?<!account)(?<!name)(?<![iI][dD]):{_EMPHASIS}", Sureness.POSSIBLE),
    (rf"(?:{_QUOTE}, ?|\((?:['\"][^'\"\n]{{1,64}}+['\"], ?)?)(?=b?{_QUOTE})", Sureness.POSSIBLE),
    (rf"{_CLOSE}(?: to| as|{_APOSTROPHE_S}|{_APPOSITION})?[ \t]{_EMPHASIS}", Sureness.POSSIBLE),
]  # fmt: skip
_GAP = re.compile("|".join(f"({form})" for form, _ in _FORMS))
_UNDER_A_HEADING = re.compile(f"{_CLOSE}{_SPACE}{_NEXT_LINE}")
_HEADING = re.compile(r'(?:(?:^|\n)(?:#{1,6} |\*\*)?|name=")\Z')
"""What comes before a name that is a heading, or the name of a multipart form's field."""
_ELEMENT = re.compile(
    r"(?![^<>]{0,300}value=)[\"']?(?:\s[^<>]{0,300})?(?<!/)>\s{0,80}+"
    r"(?:<!\[CDATA\[(.{1,4096}?)\]\]>\s*+</|([^<\s](?:[^<]*[^<\s])?)\s*+</|([^<\s]++)\Z)"
)


def gap_at(text: str, position: int, before: str) -> Gap | None:
    """`position` is where a name ends, and `before` is the text up to its start."""
    if (paired := _PAIRED.match(text, position)) and _NAME_KEY.search(before):
        return Gap(paired.end(), Sureness.ASSIGNED)
    if before.endswith("${") and text.startswith((":-", ":="), position):
        return Gap(position + 2, Sureness.ASSIGNED)
    if (below := _UNDER_A_HEADING.match(text, position)) and _HEADING.search(before):
        return Gap(below.end(), Sureness.POSSIBLE)
    found = _GAP.match(text, position)
    return Gap(found.end(), _FORMS[(found.lastindex or 0) - 1][1]) if found else None


def element_at(text: str, position: int) -> tuple[int, int] | None:
    """The content of the XML element whose name ends here."""
    found = _ELEMENT.match(text, position)
    return found.span(found.lastindex or 0) if found else None
