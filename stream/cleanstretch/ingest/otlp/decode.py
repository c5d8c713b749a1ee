"""One OTLP export request, in either encoding, as plain records."""

from typing import Literal

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from cleanstretch.ingest.otlp import size_guard
from cleanstretch.ingest.otlp.from_json import read_json
from cleanstretch.ingest.otlp.from_protobuf import read_logs, read_traces
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError

Signal = Literal["traces", "logs"]
Encoding = Literal["protobuf", "json"]


def decode(body: bytes, signal: Signal, encoding: Encoding) -> Batch:
    """Raises InputError if the request as a whole is unreadable. A bad record is left out and counted."""
    check_request(body, signal, encoding)
    if encoding == "protobuf":
        return read_traces(body) if signal == "traces" else read_logs(body)
    batch = read_json(body)
    if signal == "traces" and batch.logs:
        raise InputError("the request holds log records: send those to /v1/logs")
    if signal == "logs" and batch.spans:
        raise InputError("the request holds spans: send those to /v1/traces")
    return batch


def check_request(body: bytes, signal: Signal, encoding: Encoding) -> None:
    check_size(len(body))
    if encoding == "json":
        size_guard.check_json(body)
    else:
        size_guard.check_protobuf(body, (TracesData if signal == "traces" else LogsData).DESCRIPTOR)


def check_size(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        raise TooLargeError(
            f"a request may hold {limits.REQUEST_BYTES // limits.MIB} MiB once inflated: send smaller batches"
        )
