"""A processor on a real SQLite ledger, with a clock that the test moves."""

from pathlib import Path

from msgspec.structs import replace

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.engine import Timing
from cleanstretch.grading.runs.trace import grade_trace
from cleanstretch.grading.runs.turns import NoTurns
from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ingest.intake import Intake
from cleanstretch.ledger.context import LedgerContext, open_folder
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.storage.store import Tally, parts_of, under
from cleanstretch.ledger.tables.run_index import RunFilter, find_runs
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.server.api.operation import Caller

DATA = Path(__file__).parents[1] / "data"
EPOCH = 1_800_000_000


class Pipeline:
    def __init__(self, context: LedgerContext):
        self.context = context
        self.ledger = context.ledger
        self.caller = Caller(context)
        self.now = 0.0
        self.ledger.clock = lambda: int((EPOCH + self.now) * 1e9)
        self.restart()

    @classmethod
    def in_folder(cls, folder: Path, policy: str = "version: 1"):
        """`policy` is YAML."""
        context = open_folder(folder, create=True, redaction_key="test key")
        context.use_policy(policy, "policy")
        context.publish_policy()
        return cls(context)

    def restart(self):
        """Forgets all that is not in the store, as a kill would."""
        self.processor = Processor(self.ledger, Timing(), self.now)

    def journal(self, events):
        self.processor.ingest([self.context.intake.admit(list(events))], self.now)

    def send(self, events):
        self.journal(events)
        self.wait(0)

    def send_file(self, path):
        for batch in read_inputs([path]):
            self.processor.ingest([self.context.intake.read(batch)], self.now)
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
        return find_runs(self.context.store, RunFilter(**wanted), limit=100_000).runs[::-1]

    def counts(self, metric):
        """A counter's values by their labels."""
        totals = self.context.store.totals(Tally.COUNTERS, metric.name, under(metric.name)[1])
        return {tuple(parts_of(key)[1:]): value for key, value in totals.items()}


def graded(events, policy="version: 1"):
    """The receipts of one trace's events, with no ledger."""
    intake = Intake(parse_policy(policy, "policy"), b"test key")
    ((trace_id, admitted),) = intake.admit([replace(event) for event in events]).items()
    return grade_trace(Trace(trace_id, admitted), intake.policy, NoTurns()).receipts()


def detectors(receipt):
    return [finding.detector for finding in receipt.findings]
