"""The release manifest: what `eval` set out to run, under which policy, and which release answered."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cleanstretch.evals.cases.case import Kind
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, StorageError
from cleanstretch.model.policy.grading_keys import grading_keys
from cleanstretch.model.policy.loader import read_model
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.policy.release_gate import Gate
from cleanstretch.model.yaml_text import yaml_text
from cleanstretch_detectors.rubric.base import Section
from cleanstretch_detectors.values import digest

MANIFEST_FILE = "manifest.yaml"
POLICY_FILE = "policy.yaml"
ATTEMPTS_FOLDER = "attempts"
SPANS_FILE = "spans.pb"


class Hashes(Section):
    rubric: str
    gate: str


class PlannedCase(Section):
    kind: Kind
    fixtures: str
    """The digest of the case's goal, fixtures, injections and expectations."""


class Release(Section):
    agent: str
    release: str
    model: str = ""
    prompt: str = ""
    tools: str = ""


class Manifest(Section):
    version: Literal[1]
    cleanstretch: str
    started: str
    target: str
    agent: str = ""
    """The policy entry, if one was named for all runs."""
    trials: int = Field(ge=1, le=limits.TRIALS)
    policy: dict[str, Hashes] = {}
    """The policy's hashes, by agent. Empty if there was no policy."""
    cases: dict[str, PlannedCase]
    releases: list[Release] = []


def gate_hash(gate: Gate) -> str:
    return digest(grading_keys(gate, Gate.model_fields))[:12]


def policy_hashes(policy: Policy) -> dict[str, Hashes]:
    return {
        name: Hashes(rubric=one.rubric_hash, gate=gate_hash(one.gate)) for name, one in policy.agents.items()
    }


def read_manifest(folder: Path) -> Manifest | None:
    """None unless `eval` wrote the folder."""
    if not (folder / MANIFEST_FILE).is_file() or not (folder / ATTEMPTS_FOLDER).is_dir():
        return None
    return read_model(folder / MANIFEST_FILE, Manifest, InputError)


def write_model(path: Path, model: Section) -> None:
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text(yaml_text(model.model_dump(exclude_defaults=True)), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}.") from None
