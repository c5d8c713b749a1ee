"""A processor on a real SQLite ledger, with a clock that the test moves."""

from pathlib import Path

from msgspec.structs import replace

from cleanstretch.api.operation import Caller
from cleanstretch.assembly.trace import Trace
from cleanstretch.config.loader import parse_policy
from cleanstretch.engine import Timing
from cleanstretch.grading.memory import NoMemory
from cleanstretch.grading.trace import grade_trace
from cleanstretch.inputs.files import read_inputs
from cleanstretch.intake import Intake
from cleanstretch.ledger.run_index import RunFilter, find_runs
from cleanstretch.processor import Processor
from cleanstretch.station import Station, open_folder
from cleanstretch.storage.store import Tally, parts_of, under

DATA = Path(__file__).parents[1] / "data"
EPOCH = 1_800_000_000


class Pipeline:
    def __init__(self, station: Station):
        self.station = station
        self.ledger = station.ledger
        self.caller = Caller(station)
        self.now = 0.0
        self.ledger.clock = lambda: int((EPOCH + self.now) * 1e9)
        self.restart()

    @classmethod
    def in_folder(cls, folder: Path, policy: str = "version: 1"):
        """`policy` is YAML."""
        station = open_folder(folder, create=True, redaction_key="test key")
        station.use_policy(policy, "policy")
        station.publish_policy()
        return cls(station)

    def restart(self):
        """Forgets all that is not in the store, as a kill would."""
        self.processor = Processor(self.ledger, Timing(), self.now)

    def journal(self, events):
        self.processor.ingest([self.station.intake.admit(list(events))], self.now)

    def send(self, events):
        self.journal(events)
        self.wait(0)

    def send_file(self, path):
        for batch in read_inputs([path]):
            self.processor.ingest([self.station.intake.read(batch)], self.now)
            self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        while self.processor.next_due <= self.now:
            self.processor.advance(self.now)

    def settle(self):
        """Until every run has closed, by idleness if need be."""
        for seconds in (0, 3, 1, Timing().idle_timeout, 1):
            self.wait(seconds)

    def receipts(self, **wanted):
        """Oldest first."""
        return find_runs(self.station.store, RunFilter(**wanted), limit=100_000).runs[::-1]

    def counts(self, metric):
        """A counter's values by their labels."""
        totals = self.station.store.totals(Tally.COUNTERS, metric.name, under(metric.name)[1])
        return {tuple(parts_of(key)[1:]): value for key, value in totals.items()}


def graded(events, policy="version: 1"):
    """The receipts of one trace's events, with no ledger."""
    intake = Intake(parse_policy(policy, "policy"), b"test key")
    ((trace_id, admitted),) = intake.admit([replace(event) for event in events]).items()
    return grade_trace(Trace(trace_id, admitted), intake.policy, NoMemory()).receipts()


def detectors(receipt):
    return [finding.detector for finding in receipt.findings]
