"""Reads spans and log records, in whichever attribute convention they come, as events."""

from cleanstretch.ingest.dialects.reader import EventReader

__all__ = ["EventReader"]
