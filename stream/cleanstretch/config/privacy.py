"""The policy's keys about what is redacted before anything is stored."""

from typing import Annotated

from pydantic import AfterValidator

from cleanstretch_detectors.rubric.base import Pattern, Section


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
