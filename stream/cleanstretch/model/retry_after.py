"""HTTP's `Retry-After` header."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

_SECONDS = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_YEAR = 365 * 86_400


def seconds_to_wait(header: str, now: float) -> float:
    """From a count of seconds or a date, and at most a year. 0 for a header that is neither, or is past."""
    if _SECONDS.fullmatch(header.strip()):
        return min(float(header), _YEAR)
    try:
        moment = parsedate_to_datetime(header)
        return min(max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now, 0), _YEAR)
    except (ValueError, OverflowError):
        return 0
