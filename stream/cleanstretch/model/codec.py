"""How records become bytes: MessagePack by field name, and zstd for those that hold payloads."""

import threading
from typing import Generic, TypeVar

import msgspec
import zstandard

from cleanstretch.model.events import Event
from cleanstretch.model.receipt import Receipt

T = TypeVar("T")

_encode = msgspec.msgpack.Encoder().encode


class _Zstd(threading.local):
    """zstd's contexts are costly to make, and cannot be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstd = _Zstd()


class Codec(Generic[T]):
    def __init__(self, kind: type[T], *, compressed: bool = False) -> None:
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._compressed = compressed

    def encode(self, record: T) -> bytes:
        return _zstd.compress(_encode(record)) if self._compressed else _encode(record)

    def decode(self, stored: bytes) -> T:
        return self._decode(_zstd.decompress(stored) if self._compressed else stored)


def compress(plain: bytes) -> bytes:
    return _zstd.compress(plain)


def decompress(stored: bytes) -> bytes:
    return _zstd.decompress(stored)


EVENTS = Codec(list[Event], compressed=True)
RECEIPT = Codec(Receipt, compressed=True)
