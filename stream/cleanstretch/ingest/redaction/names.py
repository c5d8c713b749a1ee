"""Finds values that are sensitive by the name that they stand under."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

from cleanstretch.ingest.redaction.formats import Span
from cleanstretch.model.policy.privacy import (
    DOUBTFUL_NAMES,
    SECRET_NAMES,
    SECURITY_CODE_NAMES,
    Redaction,
    Sensitivity,
    field_key,
)

# A quoted value that was cut short ends with its line.
_VALUE = re.compile(
    r"""\\"((?:[^\\\n]|\\[^"\n])*+)|"((?:[^"\\\n]|\\.)*+)|'((?:[^'\\\n]|\\.)*+)|([^\s"'\\,;&<>(){}\[\]]++)"""
)
_NO_VALUE = re.compile(r"(?i:null|none|true|false|bearer|basic)|[$:@]\w+|[$?]|%s?|[*•]+")
_LOOK_BACK = 64
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_PLAIN_WORD = re.compile(r"[^\W\d_][a-zß-ÿ-]*[.!?:]*")


class Names:
    def __init__(self, settings: Redaction) -> None:
        self.sensitivity = lru_cache(maxsize=4096)(settings.sensitivity)
        named = ["[ _.-]*".join(key) for key in map(field_key, settings.fields)]
        endings = [SECRET_NAMES, DOUBTFUL_NAMES] * settings.secrets + [SECURITY_CODE_NAMES] * settings.cards
        self.hint = rf"(?i:{'|'.join(named + endings)})[^a-zA-Z]" if named or endings else None
        """An RE2 pattern that matches wherever such a name might stand before a value."""
        names = [rf"(?<!\w){name}" for name in named] + endings
        self._assignment = re.compile(
            rf"""({"|".join(names)})(?:\\?["'])?(?:[ \t]{{0,8}}(=>|==?|:)|[ ](is)[ :])[ \t]{{0,8}}""",
            re.IGNORECASE,
        )

    def assigned(self, text: str) -> Iterator[tuple[Span, Sensitivity]]:
        """The values in `password=x`, `"ssn": "x"` and "my password is x"."""
        position = 0
        while name := self._assignment.search(text, position):
            position = name.end()
            before = text[max(0, name.start() - _LOOK_BACK) : name.start()]
            lead = before.rstrip(_NAME_CHARACTERS)
            sensitivity = self.sensitivity(before[len(lead) :] + name[1])
            if not sensitivity or not (found := _VALUE.match(text, position)):
                continue
            start, end = found.span(found.lastindex or 0)
            if found.lastindex == 4:
                starts_line = lead.rstrip(" \t-")[-1:] in ("", "\n")
                in_prose = bool(name[3]) or (
                    name[2] == ":" and sensitivity is not Sensitivity.NAMED and not starts_line
                )
                if _NO_VALUE.fullmatch(found[4]) or (in_prose and _PLAIN_WORD.fullmatch(found[4])):
                    continue
                end = start + len(found[4].rstrip("."))
            position = found.end()
            if sensitivity.covers(text[start:end]):
                yield (start, end), sensitivity
