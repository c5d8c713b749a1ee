"""The policy's keys about what is redacted before anything is stored."""

from cleanstretch_detectors.rubric.base import Pattern, Section


class Redaction(Section):
    secrets: bool = True
    """API keys, tokens, passwords and private keys."""
    cards: bool = True
    """Payment card numbers."""
    emails: bool = False
    """Email addresses, which keep their domain."""
    fields: list[str] = []
    """Arguments and result fields with these names, at any depth."""
    patterns: list[Pattern] = []
