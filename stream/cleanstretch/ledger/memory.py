"""Gives memory back to the system once the traces that needed it have gone."""

import gc
import sys

_WORTH_A_PAUSE = 48 << 20


class HighWater:
    def __init__(self) -> None:
        self._peak = 0

    def note(self, held: int) -> None:
        """`held` is about how many bytes the open traces now take."""
        self._peak = max(self._peak, held)
        if self._peak > _WORTH_A_PAUSE and held < self._peak // 8:
            self._peak = held
            _give_back()


def _give_back() -> None:
    """One object keeps a whole megabyte of Python's heap, so its free lists and its cache of names are emptied."""
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()  # renamed in Python 3.13
    gc.collect()
    if sys.platform == "linux":
        import ctypes

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc keeps what was freed.
            trim(0)
