"""Times cleanstretch as its peers are timed: in a process of its own, one transcript a line."""

import json
import sys
import time
from pathlib import Path

import msgspec

from cleanstretch.cli import collect_garbage_rarely
from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.runs.trace import grade_trace
from cleanstretch.grading.runs.turns import NoTurns
from cleanstretch.ingest.inputs.transcripts import read_transcript, transcript_events
from cleanstretch.ingest.intake import Intake
from cleanstretch.model.policy.loader import load_policy


def grade_line(intake, line):
    began = time.process_time()
    ((trace_id, events),) = intake.admit(
        transcript_events(read_transcript(msgspec.json.decode(line)))
    ).items()
    read = time.process_time()
    (agent,) = intake.policy.agents
    (receipt,) = grade_trace(Trace(trace_id, events), intake.policy, NoTurns(), agent).receipts()
    ended = time.process_time()
    loop = any(finding.detector == "loop" for finding in receipt.findings)
    return [ended - began, ended - read, len(receipt.steps), loop]


if __name__ == "__main__":
    collect_garbage_rarely()
    intake = Intake(load_policy(Path(__file__).parents[1] / "policy.yaml"), b"benchmark")
    for line in sys.stdin:
        print(json.dumps(grade_line(intake, line)), flush=True)
