"""A run that stops in the middle of its work. Only the server's clock shows it, so that is journalled too."""

from cleanstretch.grading.assembly.guarded import OpenCalls
from cleanstretch.grading.assembly.work import ModelWork, RunWork
from cleanstretch.model.events import Event, Kind

_RECORD = "silence:"


class Activity:
    """The state of a run with no top span, as of its latest span."""

    __slots__ = ("_at_work", "_calls", "_paused", "latest")

    def __init__(self) -> None:
        self.latest = 0
        """When its last span ended."""
        self._at_work = self._paused = False
        self._calls: OpenCalls | None = None

    @property
    def begun(self) -> list[Event]:
        """The guard's decisions on writes that have not ended."""
        return self._calls.writes if self._calls else []

    @property
    def may_hang(self) -> bool:
        """Whether silence could be a hang. After an answer or a pause it cannot: only the top span is missing."""
        if self._paused or (self._calls and self._calls.waits):
            return False
        return self._at_work or bool(self.begun)

    def note(self, work: RunWork) -> None:
        self.latest = max([self.latest, *(span.end for span in work.spans)])
        self._paused = any(span.paused for span in work.spans) or (self._paused and not work.models)
        if work.decided or self._calls:
            self._calls = self._calls or OpenCalls()
            last_model = max((model.span.start for model in work.models if not model.lane), default=0)
            self._calls.note(work.decided, [(tool.span, tool.call) for tool in work.tools], last_model)
        if work.sequence:
            last = work.sequence[-1]
            self._at_work = not isinstance(last, ModelWork) or not _is_answer(last)

    def silence(self, trace_id: str, seconds: float) -> Event:
        """An event which records that no span came for that long. A later span makes it void."""
        until = self.latest + int(seconds * 1e9)
        return Event(
            trace_id, "", kind=Kind.ADDENDUM, start=self.latest, end=until, record=f"{_RECORD}{until}"
        )

    def silent_until(self, silences: list[Event]) -> int:
        return max((one.end for one in silences if self.may_hang and one.start == self.latest), default=0)


def is_silence(addendum: Event) -> bool:
    return addendum.record.startswith(_RECORD)


def _is_answer(model: ModelWork) -> bool:
    exchange = model.exchange
    asked = exchange.asked_for_tools or any(message.calls for message in exchange.output or ())
    return not (asked or model.lane or model.span.failed)
