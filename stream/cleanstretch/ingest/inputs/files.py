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

from cleanstretch.ingest.inputs.exports.console import PRINTED_SPAN
from cleanstretch.ingest.inputs.json_file import read_json_file
from cleanstretch.ingest.inputs.protobuf_file import looks_like_protobuf, read_protobuf_file
from cleanstretch.ingest.inputs.sessions.folders import is_just_begun, sub_agent_logs
from cleanstretch.ingest.inputs.transcripts import Transcript
from cleanstretch.ingest.inputs.unread import known_file, refuse_known_file
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_STDIN = Path("-")
_BUFFER_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_ALWAYS_READ = {".jsonl", ".ndjson", ".pb", ".binpb", ".protobuf", ".otlp"}
_ARCHIVES = {".7z", ".bz2", ".tar", ".tgz", ".xz", ".zip", ".zst"}
_PROGRAM_OUTPUT = {".log", ".out", ".txt"}
_NEVER_READ = {".md", ".rst", ".py", ".html"}
_RUN_KEY = re.compile(
    rb'"(?:resource_?(?:spans|logs)|(?:context\.)?span_?id|traceid|parent_?observation_?id|bookmarked|dotted_order'
    rb'|span_data|messages|role)"\s{0,9}:|"weave:///|(?-i:"Segments")',
    re.IGNORECASE,
)
_SPAN_COLUMN = re.compile(rb"span_id|parent_observation_id")
_OVERLAP_BYTES = 64
_JSON_START = re.compile(rb"[ \t\r\n\xef\xbb\xbf\xfe\xff]*+(?:\[\s*+)*+\{")
"""An object or an array of them, after white space and the bytes of byte order marks."""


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
            is_protobuf = looks_like_protobuf(head)
            if not is_protobuf:
                refuse_known_file(_narrow(head))
            for item in read_protobuf_file(content) if is_protobuf else read_json_file(content):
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
            logs = sub_agent_logs(path)
            for child in sorted(path.iterdir() if logs is None else logs):
                if not child.name.startswith("."):
                    add(child, named=False)
        elif _suffix(path) in _ARCHIVES:
            raise InputError(f"{path}: unpack it first; of compressed files, only gzip is read")
        elif named or (path.is_file() and _may_hold_runs(path) and not is_just_begun(path)):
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
    if _suffix(path) in _ALWAYS_READ | _NEVER_READ:
        return _suffix(path) in _ALWAYS_READ
    with _opened(path) as (_, content):
        head = content.peek()
        if looks_like_protobuf(head):
            return b"service.name" in head
        head = _narrow(head)
        if head.startswith(b"SQLite"):
            return False  # such as a ledger
        if head.startswith(b"PAR1"):
            sign = _SPAN_COLUMN
        elif known_file(head):
            return True
        elif _suffix(path) == ".json" or _JSON_START.match(head):
            sign = _RUN_KEY
        elif _suffix(path) in _PROGRAM_OUTPUT:
            sign = PRINTED_SPAN
        else:
            return bool(PRINTED_SPAN.search(head))
        window = b""
        while chunk := content.read(_BUFFER_BYTES):
            window = window[-_OVERLAP_BYTES:] + _narrow(chunk)
            if sign.search(window):
                return True
    return False


def _narrow(text: bytes) -> bytes:
    """Drops zero bytes, so that ASCII text can be recognised in UTF-16 too."""
    return text.replace(b"\0", b"")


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
    """Wraps a stream so that each read is filled, as a pipe's is not, and so that closing leaves the stream open."""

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
