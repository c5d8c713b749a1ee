"""`migrate` through every store, and from `serve` to a cluster."""

from contextlib import closing
from itertools import pairwise

import pytest

from cleanstretch.ledger.context import KEY_FILE, open_ledger
from cleanstretch.ledger.storage.places import Place
from cleanstretch.model.errors import RefusedError
from tests.stack.parts.cluster import REDACTION_KEY, Role, wait_until_graded
from tests.support.captures import SUPPORT_POLICY
from tests.support.pipeline import Pipeline
from tests.support.sdk_runs import PROTOBUF, make_runs, request_of, send, verdicts
from tests.support.stored_sample import FORMATS, ask, assert_whole_and_carries_on, unpack


def seen_in(place):
    context = open_ledger(Place.of(str(place)))
    with closing(context.store):
        pipeline = Pipeline(context)
        pages = [ask(pipeline, "GET", f"/api/{page}") for page in ("export", "ladder", "history", "report")]
        found = ask(pipeline, "GET", "/api/runs", q="a100")
        assert found["runs"]
        return context.redaction_key, [*pages, found]


@pytest.fixture
def folder(tmp_path):
    (first := tmp_path / "first").mkdir()
    unpack(FORMATS / "1", first)
    (first / KEY_FILE).write_text("test key\n")
    return first


def test_a_format_1_folder_goes_to_postgres_to_redis_and_back(folder, postgres, redis, tmp_path, command):
    places = [folder, postgres.new_database(), redis.url, tmp_path / "last"]
    for source, target in pairwise(places):
        assert command("migrate", "--from", source, "--to", target)[0] == 0
        assert "is not empty" in command("migrate", "--from", source, "--to", target)[2]
    first, *others = map(seen_in, places)
    assert others == [first] * 3
    assert (first[0], len(first[1][0]["runs"])) == (b"test key", 4)
    for place in places[1:]:
        with closing((context := open_ledger(Place.of(str(place)))).store):
            assert_whole_and_carries_on(Pipeline(context), FORMATS / "1")


def test_a_database_with_no_ledger_is_no_source_and_is_left_empty(postgres, redis, tmp_path, command):
    url = postgres.new_database()
    for source in (url, redis.url, url):
        assert "There is no ledger in" in command("migrate", "--from", source, "--to", tmp_path / "new")[2]
    assert redis.client().keys() == []


def test_a_key_that_is_given_is_not_stored_and_is_the_only_one_taken(folder, postgres, command):
    url = postgres.new_database()
    assert command("migrate", "--from", folder, "--to", url, "--redaction-key", "test key")[0] == 0
    for key in (None, "other"):
        with pytest.raises(RefusedError, match="redaction key"):
            open_ledger(Place.of(url), redaction_key=key)
    open_ledger(Place.of(url), redaction_key="test key").store.close()


def test_runs_that_serve_left_open_end_in_a_cluster_on_postgres(cluster, postgres, tmp_path, command):
    runs, url, data = make_runs(16), postgres.new_database(), tmp_path / "data"
    settings = {"policy": SUPPORT_POLICY, "redaction_key": REDACTION_KEY, "close_grace": "1m"}
    with Role(tmp_path / "serve", "serve", data=data, **settings) as server:
        spans = send(server, runs[:8]) + sum(len(run.calls) + 1 for run in runs[8:])
        assert server.export(request_of([call for run in runs[8:] for call in run.calls]), PROTOBUF) == 200
    assert command("migrate", "--from", data, "--to", url)[0] == 0

    gateway, _, web = cluster.start("gateway", "worker", "web", ledger=url)
    assert gateway.export(request_of([run.top for run in runs[8:]]), PROTOBUF) == 200
    wait_until_graded(web, spans)
    assert sorted(web.run_ids()) == verdicts(runs)
    assert web.metric("cleanstretch_runs_total") == len(runs)
