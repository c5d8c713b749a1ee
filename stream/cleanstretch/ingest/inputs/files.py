"""Reads recorded runs from files, folders and standard input, one request or transcript at a time."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from cleanstretch.ingest.inputs.json_file import read_json_file
from cleanstretch.ingest.inputs.protobuf_file import looks_like_protobuf, read_protobuf_file
from cleanstretch.ingest.inputs.transcripts import Transcript
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_STDIN = Path("-")
_BUFFER_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_ALWAYS_READ = {".jsonl", ".ndjson", ".pb", ".binpb", ".protobuf", ".otlp"}
_ARCHIVES = {".7z", ".bz2", ".tar", ".tgz", ".xz", ".zip", ".zst"}
_RUN_KEY = re.compile(rb'"(?:resource_?(?:spans|logs)|span_?id|messages|role)"\s{0,9}:', re.IGNORECASE)
_RUN_KEY_BYTES = 32
_BEFORE_JSON = b" \t\r\n\xef\xbb\xbf\xfe\xff"
"""White space, and the bytes of byte order marks."""


def read_inputs(
    paths: Sequence[str | Path], on_progress: Callable[[int, int], None] | None = None
) -> Iterator[Batch | Transcript]:
    """Raises InputError, with the file and the line, at the first thing that cannot be read.

    Progress is bytes done and bytes in all, as stored. Standard input and pipes count as none.
    """
    files = _find_files([Path(path) for path in paths])
    done, total = 0, sum(files.values())
    for path, size in files.items():
        with _opened(path) as (stored, content):
            head = content.peek()
            for item in read_protobuf_file(content) if looks_like_protobuf(head) else read_json_file(content):
                yield item
                if on_progress and size:
                    on_progress(done + min(stored.tell(), size), total)
        done += size
        if on_progress:
            on_progress(done, total)


def _find_files(paths: list[Path]) -> dict[Path, int]:
    """Each file once, in order, with its size."""
    files: dict[Path, int] = {}
    seen: set[Path] = set()

    def add(path: Path, named: bool) -> None:
        real = path.resolve(strict=not path.exists())
        if real in seen:
            return
        if path.is_dir():
            seen.add(real)
            for child in sorted(path.iterdir()):
                if not child.name.startswith("."):
                    add(child, named=False)
        elif _suffix(path) in _ARCHIVES:
            raise InputError(f"{path}: unpack it first; of compressed files, only gzip is read")
        elif named or (path.is_file() and _may_hold_runs(path)):
            seen.add(real)
            files[path] = path.stat().st_size if path.is_file() else 0

    for path in paths:
        try:
            if path == _STDIN:
                files[path] = 0
            else:
                add(path, named=True)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        except RuntimeError as error:  # a loop of symbolic links
            raise InputError(f"{path}: {error}") from None
    return files


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _may_hold_runs(path: Path) -> bool:
    """Goes by content, so that a rotated `traces.json.1` is read and a `package.json` is not.

    It errs towards yes: spans in a format that is not supported should be an error, not passed over.
    """
    if _suffix(path) in _ALWAYS_READ:
        return True
    with _opened(path) as (_, content):
        head = content.peek()
        if looks_like_protobuf(head):
            return b"service.name" in head
        # Without its zero bytes, UTF-16 shows its keys too.
        if _suffix(path) != ".json" and not head.replace(b"\0", b"").lstrip(_BEFORE_JSON).startswith(b"{"):
            return False
        window = b""
        while chunk := content.read(_BUFFER_BYTES):
            window = window[-_RUN_KEY_BYTES:] + chunk.replace(b"\0", b"")
            if _RUN_KEY.search(window):
                return True
    return False


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, io.BufferedReader]]:
    """The file as stored, and its content. An error while it is open gets the file's name."""
    name = "standard input" if path == _STDIN else path
    try:
        with ExitStack() as stack:
            stored = sys.stdin.buffer if path == _STDIN else stack.enter_context(path.open("rb"))
            content = _peekable(stored)
            if content.peek().startswith(_GZIP_MAGIC):
                content = _peekable(cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=content))))
            yield stored, content
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name}: the gzip data is damaged or cut short: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


class _Borrowed(io.RawIOBase):
    """Fills each read, which a pipe does not, and leaves the stream open for its owner."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._stream.read(len(view))
        view[: len(data)] = data
        return len(data)


def _peekable(stream: BinaryIO) -> io.BufferedReader:
    return io.BufferedReader(_Borrowed(stream), _BUFFER_BYTES)
