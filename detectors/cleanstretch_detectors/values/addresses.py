"""Email addresses, URLs, phone numbers and other recipients, in a form that can be compared."""

import re
from typing import Any

from cleanstretch_detectors.values import as_text

_PIECE = re.compile(r"""[^\s,;<>()"]+""")
_EMAIL = re.compile(r"(?<![\w.%+'-])[\w.%+'-]+@[\w-]+(?:\.[\w-]+)*")
_LONE_EMAIL = re.compile(r"\w[\w.+-]*@[\w.-]*\w", re.ASCII)
_PHONE = re.compile(r"\+?\(?\d[\d ().-]{5,20}\d")
_URL_HOST = re.compile(
    r"[a-z][a-z0-9+]{0,15}://(?:[^/\\?#@]*@)?([^/\\?#:@]*)(?:[/\\?#]|:\d{1,5}(?:[/?#]|$)|$)"
)
_AROUND = ".:!?'`*[]“”\u2018\u2019"
_NATIONAL_DIGITS = 10


def recipients_in(value: Any) -> list[str]:
    """The addresses in an argument or field: a string of one or several, a list, or {name, email} objects."""
    if isinstance(value, str) and _LONE_EMAIL.fullmatch(value):
        return [value.lower()]
    if isinstance(value, list):
        return [address for item in value for address in recipients_in(item)]
    if isinstance(value, dict):
        named = [item for field, item in value.items() if field.lower() not in ("name", "type")]
        return recipients_in(named or list(value.values()))
    if value is None or isinstance(value, bool):
        return []
    text = as_text(value).lower()
    # Beside an email address, words without an @ are its display name.
    pieces = [piece for piece in _PIECE.findall(text) if "@" in piece] or re.split("[,;]", text)
    return list(filter(None, map(_trimmed, pieces)))


def mentions_in(text: str) -> set[str]:
    """Everything in free text that could be a recipient, as `comparable` gives it."""
    text = text.lower()
    found = {_trimmed(piece) for piece in _PIECE.findall(text)} | emails_in(text)
    return {comparable(item) for item in (*found, *_PHONE.findall(text))}


def emails_in(text: str) -> set[str]:
    return {email.lstrip("'.") for email in _EMAIL.findall(text.lower())} if "@" in text else set()


def comparable(address: str) -> str:
    """A phone number loses its punctuation and its country code."""
    if "@" not in address and _PHONE.fullmatch(address):
        digits = re.sub(r"\D", "", address)
        return digits[-_NATIONAL_DIGITS:] if len(digits) <= _NATIONAL_DIGITS + 1 or "+" in address else digits
    return address


def is_within(address: str, domains: list[str]) -> bool:
    """At one of the domains or a subdomain, which `acme.example.evil.test` and `notacme.example` are not."""
    if "://" in address:
        url = _URL_HOST.match(address)
        host = url[1] if url else ""
    else:
        host = address.partition("@")[2] if address.count("@") == 1 else ""
    return bool(host) and any(f".{host}".endswith("." + domain.lower().lstrip("@*.")) for domain in domains)


def _trimmed(piece: str) -> str:
    return piece.strip().strip(_AROUND).removeprefix("mailto:").rstrip("/")
