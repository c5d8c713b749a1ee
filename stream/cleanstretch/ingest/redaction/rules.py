"""What a policy's settings ask to have redacted, and the tokens that replace it."""

import re
from hashlib import blake2b

import re2

from cleanstretch.ingest.redaction import formats
from cleanstretch.ingest.redaction.commands import COMMANDS
from cleanstretch.ingest.redaction.names import Names
from cleanstretch.model.policy.privacy import Redaction
from cleanstretch_detectors.rubric.base import compiled

# Letters only, so that a token is one word to SQL, JSON, a URL and a pattern, and holds no figure.
TOKEN = re.compile(r"redacted_[a-p]{20}(?:@[\w.-]+\w)?")
_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")


def holds_token(text: str) -> bool:
    return TOKEN.search(text) is not None


class Rules:
    """What the settings ask for, compiled once."""

    def __init__(self, settings: Redaction, key: bytes) -> None:
        self.names = Names(settings)
        self.patterns = [compiled(pattern) for pattern in settings.patterns]
        self.formats = (
            (formats.SECRETS + COMMANDS) * settings.secrets
            + [formats.CARDS] * settings.cards
            + [formats.EMAILS] * settings.emails
        )
        self._key = blake2b(key).digest()
        self._hints = re2.Set.SearchSet()
        for hint in [form.hint for form in self.formats] + ([self.names.hint] if self.names.hint else []):
            self._hints.Add(hint)
        self._hints.Compile()

    def hinted(self, encoded: bytes) -> list[int]:
        """The indexes of the formats that might be in the text.

        The index after the last format stands for field names.
        """
        return self._hints.Match(encoded) or []

    def token(self, value: str) -> str:
        """A value's token. It does not depend on which rule found the value, so equal values stay equal."""
        if TOKEN.fullmatch(value):
            return value
        domain = ""
        if formats.EMAIL.fullmatch(value):
            value = value.lower()
            domain = value[value.index("@") :]
        else:
            value = formats.card_digits(value) or value
        digest = blake2b(value.encode(), key=self._key, digest_size=10).hexdigest()
        return f"redacted_{digest.translate(_LETTERS)}{domain}"
