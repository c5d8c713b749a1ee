"""Why a run went wrong, in a form that many runs share and that holds no value from any of them."""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.finding import Finding

CRASH = "crash"
UNKNOWN = "unknown"
UNNAMED = "unnamed"
_MESSAGE_CHARACTERS = 2000
_VALUE = re.compile(
    r"""(?<!\w)(?:"(?:[^"\\]|\\.)*"|'[^']*'(?!\w)|“[^”]*”)|[{\["].*…|\{.*\}|\[.*\]"""
    r"""|(?<!\S)\S*[\d@]\S*(?<![.,:;])""",
    re.DOTALL,
)
_LIST = re.compile(r"…(?:(?:,|,? and|,? or)? …)+")


class Cause(NamedTuple):
    kind: str
    """A detector, `crash` or `unknown`."""
    tool: str = ""
    detail: str = ""
    """A digest of a finding's kind of message, what a run crashed with, or what an unknown run lacks."""

    @property
    def name(self) -> str:
        """The cause's name, as the filter `cause` takes it."""
        return ":".join(self).rstrip(":")


def kind_of_message(message: str) -> str:
    """The message with … in place of what is quoted, in brackets, or has a digit."""
    return _LIST.sub("…", _VALUE.sub("…", message[:_MESSAGE_CHARACTERS]))


def cause_of(finding: Finding) -> Cause:
    return Cause(finding.detector, finding.tool, _digest(finding.message))


def causes_of(receipt: Receipt) -> dict[Cause, str]:
    """The run's causes, each with its finding's severity if it has one. A dismissed finding is not a cause."""
    causes: dict[Cause, str] = {}
    for finding in sorted(receipt.findings, key=lambda one: (one.fails_path, one.severity == "line")):
        if finding.fails_path or finding.severity == "note":
            causes[cause_of(finding)] = finding.severity
    if receipt.crashed:
        failed = receipt.steps[-1].tool if receipt.steps and receipt.steps[-1].status != "ok" else ""
        causes[Cause(CRASH, failed, receipt.crashed_with or UNNAMED)] = ""
    if receipt.path == "unknown":
        causes |= {Cause(UNKNOWN, "", gap.cause): "" for gap in receipt.unchecked}
    return causes


@lru_cache(maxsize=64)
def _digest(message: str) -> str:
    return blake2b(kind_of_message(message).encode(errors="replace"), digest_size=3).hexdigest()
