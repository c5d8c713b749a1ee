import json
from types import SimpleNamespace

import pytest

from cleanstretch.evals.judge import endpoint
from tests.support.judging import ScriptedModel
from tests.support.pipeline import Pipeline
from tests.support.refunds import POLICY


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline.in_folder(tmp_path, POLICY + "retention: {spans: 5m, receipts: 10m, flagged: 20m}")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between retries, which are noted and not taken."""
    taken = []
    clock = SimpleNamespace(sleep=lambda seconds: seconds and taken.append(seconds), time=lambda: 0)
    monkeypatch.setattr(endpoint, "time", clock)
    monkeypatch.delenv(endpoint.KEY_VARIABLE, raising=False)
    monkeypatch.setenv("CLEANSTRETCH_REDACTION_KEY", "test key")
    return taken


@pytest.fixture
def judge(command, model, tmp_path):
    """Runs the command against the scripted model. Gives its JSON, with the exit code as `code`."""

    def call(*options, ledger=("--data", tmp_path)):
        asking = ("--endpoint", model.url, "--model", "judge-1")
        code, out, errors = command("judge", *ledger, *asking, *options, "--format", "json")
        assert not errors
        return SimpleNamespace(code=code, **json.loads(out))

    return call
