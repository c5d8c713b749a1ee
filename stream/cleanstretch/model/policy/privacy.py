"""The policy's keys about what is redacted before anything is stored."""

import re
from enum import Enum
from typing import Annotated

from pydantic import AfterValidator

from cleanstretch_detectors.rubric.base import Pattern, Section

PASSWORD_NAMES = (
    r"pass(?:word|wd|phrase|code)s?|passwort|kennwort|wachtwoord|contraseña|contrasena|senha|hasło|lösenord|пароль"
    r"|mot[ _-]?de[ _-]?passe|密码|密碼|パスワード|비밀번호"
    r"|(?:db|user|admin|root|smtp|mail|ftp|ssh|proxy|auth|ldap|login|sql|pg|redis|store|key|require)"
    r"[_-]?(?:pass(?:words?|wort|wd|phrase|code)?|pwd?)|masterauth"
)
_KEY_NAMES = (
    r"secret(?:[ _-]?code)?|(?:seed|recovery)[ _-]?phrase"
    r"|(?:api|secret|private|signing|encryption|secret[ _-]?access|shared[ _-]?access|account|master|subscription"
    r"|pre[ _-]?shared)[ _-]?key|api[ _-]?keys"
    r"|(?:access|refresh|auth|session|bearer|api|bot|private|security|reset)[ _-]?token"
)
_VARIANT = (
    r"(?:[ _-]?(?:confirm(?:ation)?|again|repeat|plain(?:text)?|hash|value|string|base(?:64)?|b64|data)"
    r"|[_-]?(?:new|old|prod(?:uction)?|staging|dev|live|[0-9]))?"
)
"""What may follow a secret's name and still name the secret. `password_policy` and `api_key_id` do not."""
SECRET_NAMES = f"(?:{PASSWORD_NAMES}|{_KEY_NAMES}|pwd){_VARIANT}"
DOUBTFUL_NAMES = r"token|authorization|cookies?|credentials?|client[_-]?key[_-]?data"
SHORT_NAMES = r"pass|pw|psk|auth|sig|signature|key|pat"
"""Ordinary words, which name a secret only in some spellings."""
SECURITY_CODE_NAMES = r"cv[vc]2?|card[ _-]?security[ _-]?code"

_ENDS_SECRET = re.compile(f"(?:{SECRET_NAMES})$")
_ENDS_DOUBTFUL = re.compile(f"(?:{DOUBTFUL_NAMES})$")
_ENDS_SECURITY_CODE = re.compile(f"(?:{SECURITY_CODE_NAMES})$")
_CURSOR = re.compile(
    r"pag(?:e|ing|ination)|next|prev|cursor|continu|sync|resum|idempot|client(?:request)?token"
)
_LIKELY_NAME = re.compile(
    r"[A-Z0-9_]*(?:(?<!BOARDING)_PASS|_PW|_PAT|_TOKEN)|--(?:[a-z]+-)*token|(?:\w+\.|--?|new_?|old_?)?(?:[Pp]ass|[Pp]w)|PW|(?i:(?:wpa.?)?psk)"
)
_DOUBTFUL_NAME = re.compile(
    r"(?!\w*(?:PUB|CACHE|PARTITION|PRIMARY|FOREIGN|SORT|ROW|OBJECT|S3|ROUTING|TENANT|PROJECT|ISSUE))[A-Z0-9_]+_KEY"
    r"|[A-Z0-9_]+_AUTH|_?auth|(?i:[?&](?:key|sig|(?:x-\w+-)?signature))"
)
_RANDOM = re.compile(r"(?![0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-|/)(?:\w+ )?(?=\S*[0-9])\S{16}")
_SHORT_RANDOM = re.compile(r"(?=[0-9]*[A-Za-z])(?=[A-Za-z]*[0-9])(?![0-9A-Z]+$)[A-Za-z0-9]{5,15}$")
_PATH = re.compile(r"~?/|\.\.?(?:/|$)|[A-Za-z]:\\")
_MIXED = re.compile(r"(?=\S*[^\W\d_])(?=\S*(?:[0-9]|[!@#$%^&*+=?~]\w))\S{6,}")
_LOCATOR = re.compile(r"\w+://|[\w.+-]+@[\w-]+\.[a-z.]+$|[0-9]{4}-[0-9]{2}-|[\w./-]+\.[a-z]{2,4}$")


def looks_like_a_password(value: str) -> bool:
    """One word that mixes letters with digits or symbols, and is no path, address or date."""
    return bool(_MIXED.fullmatch(value)) and not (_PATH.match(value) or _LOCATOR.match(value))


class Sensitivity(Enum):
    NAMED = "the policy names it"
    ENCLOSED_ID = "it is an id inside a field that is redacted"
    SECRET = "its name says that it is a secret"
    PASSWORD_OR_FOLDER = "its name is `pwd`"
    LIKELY = "its name is mostly used for secrets, so a value that looks like a password is one"
    TOKEN = "its name is `token`, which is also a coin or a parser's word, so only a random value is one"
    DOUBTFUL = "its name is used for secrets and for other things, so only a long random value is one"
    COOKIES = "it holds cookies, of which some are secrets"

    @property
    def is_certain(self) -> bool:
        """Whether the name alone makes a value sensitive.

        If not, it does not cover the fields of an object either.
        """
        return self in (Sensitivity.NAMED, Sensitivity.ENCLOSED_ID, Sensitivity.SECRET)

    def covers(self, value: str) -> bool:
        match self:
            case Sensitivity.PASSWORD_OR_FOLDER:
                return bool(value) and not _PATH.match(value)
            case Sensitivity.LIKELY:
                return looks_like_a_password(value)
            case Sensitivity.TOKEN:
                return bool(_RANDOM.match(value) or _SHORT_RANDOM.match(value))
            case Sensitivity.DOUBTFUL | Sensitivity.COOKIES:
                return bool(_RANDOM.match(value))
        return bool(value)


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
        return _by_name(name, key) if self.secrets else None


def _by_name(name: str, key: str) -> Sensitivity | None:
    if _ENDS_SECRET.search(key):
        return Sensitivity.PASSWORD_OR_FOLDER if key.endswith("pwd") else Sensitivity.SECRET
    if _CURSOR.search(key):
        return None
    if _LIKELY_NAME.fullmatch(name):
        return Sensitivity.LIKELY
    if key.endswith("token"):
        return Sensitivity.TOKEN
    if _ENDS_DOUBTFUL.search(key) or _DOUBTFUL_NAME.fullmatch(name):
        return Sensitivity.COOKIES if key.endswith(("cookie", "cookies")) else Sensitivity.DOUBTFUL
    return None
