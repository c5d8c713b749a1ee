"""Undoes a request's Content-Encoding in steps of bounded size."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import zstandard

from cleanstretch.model import limits
from cleanstretch.model.errors import InputError

ENCODINGS = ("gzip", "x-gzip", "deflate", "zlib", "zstd")

# At each format's highest ratio, this much input inflates to about 8 MiB.
_ZLIB_STEP = 8192
_ZSTD_STEP = 256


class _Member(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, /) -> bytes: ...


class Inflater:
    """Reads one body, which may be several gzip members or zstd frames."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._member: _Member | None = None
        self._new_member: Callable[[], _Member]
        if encoding == "zstd":
            self._new_member = zstandard.ZstdDecompressor(max_window_size=limits.REQUEST_BYTES).decompressobj
            self._step = _ZSTD_STEP
        else:
            gzip_header = 0 if encoding in ("deflate", "zlib") else 16
            self._new_member = partial(zlib.decompressobj, zlib.MAX_WBITS + gzip_header)
            self._step = _ZLIB_STEP

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        for start in range(0, len(chunk), self._step):
            rest = chunk[start : start + self._step]
            while rest:
                member = self._member or self._new_member()
                try:
                    yield member.decompress(rest)
                except (zlib.error, zstandard.ZstdError) as error:
                    raise InputError(f"the body is not valid {self._encoding}: {error}") from None
                self._member, rest = (None, member.unused_data) if member.eof else (member, b"")

    def finish(self) -> None:
        if self._member:
            raise InputError(f"the {self._encoding} body is cut short")
