"""Replaces sensitive values with keyed tokens before anything is stored."""

from cleanstretch.redaction.redactor import Redactor

__all__ = ["Redactor"]
