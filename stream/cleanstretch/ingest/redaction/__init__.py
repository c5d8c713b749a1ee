"""Replaces sensitive values with keyed tokens before anything is stored."""

from cleanstretch.ingest.redaction.redactor import Redactor

__all__ = ["Redactor"]
