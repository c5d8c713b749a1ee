"""A file of OTLP/protobuf: request bodies end to end, or each behind its length as the Collector writes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError

_RESOURCE_TAG = 0x0A
"""How every request starts. It is also a line feed."""
_LENGTH_STARTS = range(9)
"""First bytes of a four-byte big-endian length. No JSON text and no request starts with one."""
_NEVER_IN_JSON = re.compile(rb"[\x01-\x08\x0e-\x19]")


def looks_like_protobuf(head: bytes) -> bool:
    """Text in UTF-16 can start with a zero byte too, but no request follows it."""
    if not _NEVER_IN_JSON.search(head):
        return False
    return head[0] == _RESOURCE_TAG or (
        head[0] in _LENGTH_STARTS and (head[4:5] == b"\n" or not any(head[:4]))
    )


def read_protobuf_file(stream: BinaryIO) -> Iterator[Batch]:
    offset = 0
    while first := stream.read(1):
        try:
            if first[0] == _RESOURCE_TAG:
                prefix, size = _varint(stream)
                body = first + prefix + _exactly(stream, size)
                length = len(body)
            elif first[0] in _LENGTH_STARTS:
                body = _exactly(stream, int.from_bytes(first + _exactly(stream, 3)))
                length = 4 + len(body)
            else:
                raise InputError("no OTLP protobuf request starts here")
            batch = _either_signal(body)
        except InputError as error:
            raise type(error)(f"byte {offset}: {error}") from None
        offset += length
        yield batch


def _either_signal(body: bytes) -> Batch:
    from cleanstretch.ingest.otlp.from_protobuf import read_logs, read_traces  # slow, and JSON needs none

    try:
        return _whole(read_traces(body))
    except InputError:
        if not _holds_logs(body):
            raise
    return _whole(read_logs(body))


def _holds_logs(body: bytes) -> bool:
    """A log record has its times in fields where a span has bytes, so a span never shows one."""
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

    from cleanstretch.ingest.otlp.from_protobuf import parse

    with suppress(InputError):
        return any(
            log.time_unix_nano or log.observed_time_unix_nano
            for resource in parse(LogsData, body).resource_logs
            for scope in resource.scope_logs
            for log in scope.log_records
        )
    return False


def _whole(batch: Batch) -> Batch:
    if batch.rejected:
        raise InputError(batch.rejection)
    return batch


def _varint(stream: BinaryIO) -> tuple[bytes, int]:
    encoded = b""
    number = 0
    for shift in range(0, 35, 7):
        encoded += _exactly(stream, 1)
        number |= (encoded[-1] & 0x7F) << shift
        if encoded[-1] < 0x80:
            return encoded, number
    raise InputError("not valid OTLP protobuf: a length is too long")


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if size > limits.DOCUMENT_BYTES:
        raise TooLargeError(f"a request is larger than {limits.DOCUMENT_BYTES // limits.MIB} MiB")
    data = stream.read(size)
    if len(data) < size:
        raise InputError("the protobuf request is cut short")
    return data
