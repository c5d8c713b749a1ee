"""The policy's keys about what is redacted before anything is stored."""

import re
from enum import Enum
from typing import Annotated

from pydantic import AfterValidator

from cleanstretch_detectors.rubric.base import Pattern, Section

SECRET_NAMES = (
    r"pass(?:word|wd|phrase|code)(?:[ _-]?hash)?|secret"
    r"|(?:api|secret|private|signing|encryption|secret[ _-]?access|account)[ _-]?key"
    r"|(?:access|refresh|auth|session|bearer|api)[ _-]?token"
)
DOUBTFUL_NAMES = r"token|authorization|cookie|credentials?|pwd"
SECURITY_CODE_NAMES = r"cv[vc]2?"
_ENDS_SECRET = re.compile(f"(?:{SECRET_NAMES})$")
_ENDS_DOUBTFUL = re.compile(f"(?:{DOUBTFUL_NAMES})$")
_ENDS_SECURITY_CODE = re.compile(f"{SECURITY_CODE_NAMES}$")
_CURSOR = re.compile(
    r"pag(?:e|ing|ination)|next|prev|cursor|continu|sync|resum|idempot|client(?:request)?token"
)
_RANDOM = re.compile(r"(?![0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-|/)(?:\w+ )?(?=\S*[0-9])\S{16}")


class Sensitivity(Enum):
    NAMED = "the policy names it"
    ENCLOSED_ID = "it is an id inside a field that is redacted"
    SECRET = "its name says that it is a secret"
    DOUBTFUL = "its name is used for secrets and for other things, so the value decides"

    def covers(self, value: str) -> bool:
        return bool(_RANDOM.match(value) if self is Sensitivity.DOUBTFUL else value)


def field_key(name: str) -> str:
    """Equal for `dateOfBirth`, `date_of_birth` and `Date-Of-Birth`."""
    return "".join(filter(str.isalnum, name.lower()))


def _checked_field(name: str) -> str:
    if not field_key(name) or set(name) & set(".*?[],"):
        raise ValueError(
            f"{name!r} is not one field's name; a name applies at any depth, with no path or glob"
        )
    return name


class Redaction(Section):
    secrets: bool = True
    """API keys, tokens, passwords and private keys."""
    cards: bool = True
    """Payment card numbers and their security codes."""
    emails: bool = False
    """Email addresses, which keep their domain."""
    fields: list[Annotated[str, AfterValidator(_checked_field)]] = []
    """Arguments and result fields with these names, at any depth and in any letter case."""
    patterns: list[Pattern] = []
    """RE2 patterns. The whole match is replaced, or only the group named `value` if there is one."""

    def sensitivity(self, name: str) -> Sensitivity | None:
        """Why the value under this name is redacted, if it is."""
        key = field_key(name)
        if not {key, field_key(name.rpartition(".")[2])}.isdisjoint(map(field_key, self.fields)):
            return Sensitivity.NAMED
        if self.cards and _ENDS_SECURITY_CODE.search(key):
            return Sensitivity.SECRET
        if self.secrets and _ENDS_SECRET.search(key):
            return Sensitivity.SECRET
        if self.secrets and _ENDS_DOUBTFUL.search(key) and not _CURSOR.search(key):
            return Sensitivity.DOUBTFUL
        return None
