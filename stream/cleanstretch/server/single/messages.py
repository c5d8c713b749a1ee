"""What the stream and its workers tell each other. Between processes it travels as MessagePack."""

from typing import Literal

from msgspec import Struct

from cleanstretch.grading.engine import Timing, TurnWait
from cleanstretch.ingest.intake import ByTrace
from cleanstretch.ingest.otlp.decode import Encoding, Signal
from cleanstretch.ledger.storage.places import Place
from cleanstretch.ledger.tables.notices import Counts
from cleanstretch.model.codec import Codec
from cleanstretch.model.errors import InputError, OverloadedError, StorageError, TooLargeError

ERRORS = {kind.__name__: kind for kind in (InputError, TooLargeError, OverloadedError, StorageError)}
Form = Literal[Encoding, "events"]
"""`events` were read and redacted by another worker."""


class Start(Struct):
    """All that a worker's process needs. It holds secrets, so it is not on the command line."""

    place: Place
    redaction_key: bytes
    policy_text: str
    timing: Timing
    number: int
    workers: int
    gc_threshold: tuple[int, int, int]


class _Order(Struct, array_like=True, tag=True, gc=False):
    pass


class Part(_Order):
    """A request, or one worker's share of it."""

    number: int
    worker: int
    body: bytes
    signal: Signal
    form: Form
    queued_at: float
    """By `time.monotonic`, which all of a machine's processes share."""
    only_others: bool = False
    """It was sent before, and the worker's own traces in it are stored."""


class UsePolicy(_Order):
    text: str


class ExpectResends(_Order):
    pass


class Asked(_Order):
    peer: int
    waits: list[TurnWait]


class Answered(_Order):
    peer: int
    waits: list[TurnWait]


class Replaced(_Order):
    peer: int


class Stop(_Order):
    pass


Order = Part | UsePolicy | ExpectResends | Asked | Answered | Replaced | Stop


class Result(Struct, array_like=True, gc=False):
    """A worker's answer to a `Part`. With no error, the worker's own traces in it are stored."""

    number: int
    error: str = ""
    """One of ERRORS."""
    message: str = ""
    rejected: int = 0
    others: dict[int, bytes] = {}
    """The events of other workers' traces, by worker."""


class Report(Struct, array_like=True):
    results: list[Result] = []
    failure: str | None = None
    """Why the ledger cannot be written now."""
    storage_errors: int = 0
    notices: Counts = {}
    questions: list[TurnWait] = []
    answers: dict[int, list[TurnWait]] = {}


START = Codec(Start)
ORDERS = Codec(list[Order])
REPORT = Codec(Report)
BY_TRACE = Codec(ByTrace)
