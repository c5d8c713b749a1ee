"""Finds values that are sensitive by the name that they stand under."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache

from cleanstretch.config.privacy import Redaction, field_key
from cleanstretch.redaction.formats import Span

_SECRET = (
    r"pass(?:word|wd|phrase|code)(?:[ _-]?hash)?|secret"
    r"|(?:api|secret|private|signing|encryption|secret[ _-]?access|account)[ _-]?key"
    r"|(?:access|refresh|auth|session|bearer|api)[ _-]?token"
)
_DOUBTFUL = r"token|authorization|cookie|credentials?|pwd"
_SECURITY_CODE = r"cv[vc]2?"
_ENDS_SECRET = re.compile(f"(?:{_SECRET})$")
_ENDS_DOUBTFUL = re.compile(f"(?:{_DOUBTFUL})$")
_ENDS_SECURITY_CODE = re.compile(f"{_SECURITY_CODE}$")
_CURSOR = re.compile(
    r"pag(?:e|ing|ination)|next|prev|cursor|continu|sync|resum|idempot|client(?:request)?token"
)
_RANDOM = re.compile(r"(?![0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-|/)(?:\w+ )?(?=\S*[0-9])\S{16}")
_VALUE = re.compile(
    r"""\\"((?:[^\\\n]|\\[^"\n]){0,4096}+)\\"|"((?:[^"\\\n]|\\.){0,4096}+)"|'((?:[^'\\\n]|\\.){0,4096}+)'"""
    r"""|\\?["']?+([^\s"'\\,;&<>(){}\[\]]++)"""
)
_NO_VALUE = re.compile(r"(?i:null|none|true|false|bearer|basic)|[$:@]\w+|[$?]|%s?|[*•]+")
_PLAIN_WORD = re.compile(r"[^\W\d_][a-zß-ÿ-]*[.!?:]*")


class Sensitivity(Enum):
    NAMED = "the policy names it"
    SECRET = "its name says that it is a secret"
    DOUBTFUL = "its name is used for secrets and for other things, so the value decides"

    def covers(self, value: str) -> bool:
        return bool(_RANDOM.match(value) if self is Sensitivity.DOUBTFUL else value)


class Names:
    def __init__(self, settings: Redaction) -> None:
        self._settings = settings
        self._named = {field_key(name) for name in settings.fields}
        self.sensitivity = lru_cache(maxsize=4096)(self._sensitivity)
        named = ["[ _.-]*".join(key) for key in sorted(self._named)]
        endings = [_SECRET, _DOUBTFUL] * settings.secrets + [_SECURITY_CODE] * settings.cards
        self.hint = rf"(?i:{'|'.join(named + endings)})[^a-zA-Z]" if named or endings else None
        """An RE2 pattern that matches wherever such a name might stand before a value."""
        names = named + [rf"[\w-]{{0,48}}?(?:{ending})" for ending in endings]
        self._assignment = re.compile(
            rf"""(?<!\w)({"|".join(names)})(?:\\?["'])?(?:[ \t]{{0,8}}(=>|==?|:)|[ ](is)[ :])[ \t]{{0,8}}""",
            re.IGNORECASE,
        )

    def _sensitivity(self, name: str) -> Sensitivity | None:
        key = field_key(name)
        if key in self._named or field_key(name.rpartition(".")[2]) in self._named:
            return Sensitivity.NAMED
        if self._settings.cards and _ENDS_SECURITY_CODE.search(key):
            return Sensitivity.SECRET
        if self._settings.secrets and _ENDS_SECRET.search(key):
            return Sensitivity.SECRET
        if self._settings.secrets and _ENDS_DOUBTFUL.search(key) and not _CURSOR.search(key):
            return Sensitivity.DOUBTFUL
        return None

    def assigned(self, text: str) -> Iterator[tuple[Span, Sensitivity]]:
        """The values in `password=x`, `"ssn": "x"` and "my password is x"."""
        position = 0
        while name := self._assignment.search(text, position):
            position = name.end()
            sensitivity = self.sensitivity(name[1])
            if not sensitivity or not (found := _VALUE.match(text, position)):
                continue
            start, end = found.span(found.lastindex or 0)
            if found.lastindex == 4:
                starts_line = name.start() == 0 or text[name.start() - 1] == "\n"
                in_prose = bool(name[3]) or (
                    name[2] == ":" and sensitivity is not Sensitivity.NAMED and not starts_line
                )
                if _NO_VALUE.fullmatch(found[4]) or (in_prose and _PLAIN_WORD.fullmatch(found[4])):
                    continue
                end = start + len(found[4].rstrip("."))
            position = found.end()
            if sensitivity.covers(text[start:end]):
                yield (start, end), sensitivity
