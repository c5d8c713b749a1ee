"""`serve --ledger`, as a real process."""

from contextlib import ExitStack

from tests.stack.parts.cluster import Role, wait_until_graded
from tests.stack.parts.server import wait_until
from tests.support.captures import SUPPORT_POLICY
from tests.support.sdk_runs import PROTOBUF, make_runs, request_of, send, verdicts


def refusal_of(role):
    assert role.launch().process.wait(120) == 2
    return role.log


def test_it_carries_on_through_its_own_kill_and_the_databases_restart(postgres, tmp_path):
    url = postgres.new_database().replace("//postgres@", "//postgres:unsaid-secret@")
    runs = make_runs(12)
    with ExitStack() as stack:

        def server(name, key="key"):
            role = Role(
                tmp_path / name, "serve", ledger=url, policy=SUPPORT_POLICY, redaction_key=key, workers=2
            )
            stack.callback(role.kill)
            return role

        first = server("first").start()
        spans = send(first, runs[:6]) + sum(len(run.calls) + 1 for run in runs[6:])
        calls = request_of([call for run in runs[6:] for call in run.calls])
        wait_until(lambda: first.export(calls, PROTOBUF) == 200, "the server to take the calls")
        assert "already using this ledger" in refusal_of(server("second"))
        assert "another redaction key" in refusal_of(server("third", key="other"))
        first.kill()
        first.start()

        tops = request_of([run.top for run in runs[6:]])
        postgres.stop()
        assert first.export(tops, PROTOBUF) == 503
        postgres.start()
        wait_until(lambda: first.export(tops, PROTOBUF) == 200, "the server to reach PostgreSQL again")
        wait_until_graded(first, spans)
        assert sorted(first.run_ids()) == verdicts(runs)
        assert first.metric("cleanstretch_runs_total") == len(runs)
        assert first.stop() == 0
    assert "PostgreSQL at" in first.log
    assert "unsaid-secret" not in first.log
    assert [path.name for path in first.folder.iterdir()] == ["output.log"]
