"""Reads SQL: what it writes, and what it proves about the tenant of each row that it touches.

`parsing` gives trees. `statements`, `queries` and `conditions` turn them into the `facts` that hold for
`rows`. `binding` holds the resulting `Reading` against parameter values. `shapes` lets statements that differ
only in other values share one.
"""

from functools import cache, lru_cache

from cleanstretch_detectors.limits import SQL_CHARACTERS
from cleanstretch_detectors.sql.reading import Layout, Reading
from cleanstretch_detectors.sql.shapes import shape_of

_SHORT = 4000


def read(text: str, dialect: str, layout: Layout) -> Reading:
    """Never raises: what cannot be read is in the result's `unread`."""
    if len(text) > SQL_CHARACTERS:
        return Reading(unread=f"is longer than {SQL_CHARACTERS:,} characters")
    return (_read_short if len(text) <= _SHORT else _read_long)(text, dialect, layout)


def _read(text: str, dialect: str, layout: Layout) -> Reading:
    from cleanstretch_detectors.sql.statements import analyse  # sqlglot is slow to import

    return analyse(text, dialect, layout)


# Two caches, so that long statements cannot take much memory.
_read_long = lru_cache(maxsize=32)(_read)


@lru_cache(maxsize=2048)
def _read_short(text: str, dialect: str, layout: Layout) -> Reading:
    shape = shape_of(text, layout)
    shared = _read_shape(shape, dialect, layout) if shape != text else None
    return _read(text, dialect, layout) if shared is None else shared


@lru_cache(maxsize=1024)
def _read_shape(shape: str, dialect: str, layout: Layout) -> Reading | None:
    from cleanstretch_detectors.sql.statements import analyse_shape

    return analyse_shape(shape, dialect, layout)


@cache
def dialects() -> list[str]:
    from sqlglot import Dialects

    return sorted(dialect.value for dialect in Dialects if dialect.value)
