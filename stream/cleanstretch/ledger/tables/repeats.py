"""Each model call repeats the run so far. A journal chunk stores what it repeats as references to earlier chunks.

This works on encoded bytes, so it gives back exactly what came, whatever was dropped from the history, rewritten
in it or delivered out of order. The bytes are cut into pieces at each message, and then at a fixed length, which
also finds the start of a single prompt that keeps growing.
"""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate

import msgspec
from msgspec import Struct

from cleanstretch.model.codec import Codec

_MARK = b"\xc1"
"""MessagePack never uses this byte, so no plain chunk begins with it."""
_MESSAGE = b"\xa4role"
"""How the first field of a `Message` is encoded."""
_PIECE_BYTES = 1024
_DIGEST_BYTES = 16
_LEAST_BYTES = 32
"""The shortest repeat worth replacing with a reference."""
_CHUNKS_REMEMBERED = 8
"""How many earlier chunks are searched for repeats. Agents working side by side in one trace each have a history."""

_Reference = tuple[int, int, int]
"""A chunk's number, and a range of its plain bytes."""
_decode = msgspec.msgpack.Decoder(list[bytes | _Reference]).decode


class _Outline(Struct, array_like=True):
    chunk: int
    digests: list[bytes]
    offsets: list[int]
    """Where each piece begins, and where the last one ends."""


_OUTLINES = Codec(list[_Outline])


def shorten(plain: bytes, chunk: int, remembered: bytes | None) -> tuple[bytes, bytes]:
    """Returns what to store, and what to pass as `remembered` with the trace's next chunk."""
    new = _outline(plain, chunk)
    earlier = _OUTLINES.decode(remembered) if remembered else []
    # Where a piece is in several places, the first in the newest chunk wins.
    places = {
        old.digests[index]: (old, index) for old in earlier for index in reversed(range(len(old.digests)))
    }
    parts: list[bytes | _Reference] = []
    repeated = dict.fromkeys((old.chunk for old in earlier), 0)
    at = written = 0
    while at < len(new.digests):
        length = 1
        if place := places.get(new.digests[at]):
            old, first = place
            length = _common_length(new.digests, at, old.digests, first)
            start, stop = old.offsets[first], old.offsets[first + length]
            if stop - start >= _LEAST_BYTES:
                parts += [plain[written : new.offsets[at]], (old.chunk, start, stop)]
                repeated[old.chunk] += stop - start
                written = new.offsets[at + length]
        at += length
    stored = _MARK + msgspec.msgpack.encode([*parts, plain[written:]]) if parts else plain

    kept = [old for old in earlier if repeated[old.chunk] < old.offsets[-1] / 2]
    if len(kept) == _CHUNKS_REMEMBERED:
        kept.remove(min(kept, key=lambda old: old.offsets[-1]))
    return stored, _OUTLINES.encode([*kept, new])


def restore(stored: bytes, earlier: Sequence[bytes]) -> bytes:
    """`earlier` are the trace's chunks so far, restored."""
    if not stored.startswith(_MARK):
        return stored
    parts = _decode(stored[len(_MARK) :])
    return b"".join(
        part if isinstance(part, bytes) else earlier[part[0]][part[1] : part[2]] for part in parts
    )


def _outline(plain: bytes, chunk: int) -> _Outline:
    first, *messages = plain.split(_MESSAGE)
    pieces = [
        part[start : start + _PIECE_BYTES]
        for part in (first, *map(_MESSAGE.__add__, messages))
        for start in range(0, len(part), _PIECE_BYTES)
    ]
    digests = [blake2b(piece, digest_size=_DIGEST_BYTES).digest() for piece in pieces]
    return _Outline(chunk, digests, [0, *accumulate(map(len, pieces))])


def _common_length(new: list[bytes], at: int, old: list[bytes], first: int) -> int:
    length, most = 1, min(len(new) - at, len(old) - first)
    while length < most and new[at + length] == old[first + length]:
        length += 1
    return length
