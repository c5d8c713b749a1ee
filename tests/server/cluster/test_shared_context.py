import pytest

from cleanstretch.ledger.storage.places import Place
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.ledger.storage.store import Changes, Table
from cleanstretch.ledger.tables.settings import Setting
from cleanstretch.model.errors import PolicyError, RefusedError, StorageError
from cleanstretch.server.cluster.settings import LedgerSettings
from cleanstretch.server.cluster.shared_context import SharedContext, as_follower
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.runtime.policy_file import PolicyWatch

PLACE = Place("Redis", "redis://unused")


@pytest.fixture
def store(tmp_path):
    return SqliteStore(tmp_path / "ledger")


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.yaml").write_text("version: 1\nagents: {first: {}}")
    return tmp_path / "policy.yaml"


def join(store, metrics=None, **settings):
    return SharedContext(store, LedgerSettings(PLACE, **settings), metrics or ProcessMetrics())


def agents_of(shared):
    shared.catch_up()
    return list(shared.context.ledger.policy.agents)


def test_with_no_key_given_all_get_the_same_one(store):
    assert join(store).context.redaction_key == join(store).context.redaction_key != b""


def test_a_given_key_is_not_stored_and_must_be_given_by_all(store):
    join(store, redaction_key="a secret")
    join(store, redaction_key="a secret")
    assert b"a secret" not in b"".join(value for _, value in store.scan(Table.META, limit=99))
    with pytest.raises(RefusedError, match="Give it as --redaction-key"):
        join(store)
    with pytest.raises(RefusedError, match="another redaction key"):
        join(store, redaction_key="another")


def test_a_replaced_key_is_forgotten_and_stops_those_who_have_it(store):
    old = join(store)
    join(store, redaction_key="new", replace_redaction_key=True).catch_up()
    assert old.context.redaction_key not in [value for _, value in store.scan(Table.META, limit=99)]
    with pytest.raises(RefusedError, match="was replaced"):
        old.catch_up()


def test_one_reload_reaches_all_and_a_bad_file_reaches_none(store, policy):
    follower, publisher = join(store), join(store, policy_file=policy)
    assert agents_of(follower) == ["first"]
    policy.write_text("version: 1\nagents: {second: {}}")
    publisher.reload()
    policy.write_text("version: 1\nagnets: {}")
    with pytest.raises(PolicyError):
        publisher.reload()
    assert agents_of(follower) == agents_of(publisher) == ["second"]


def test_a_reload_that_cannot_be_published_does_not_apply(store, policy, monkeypatch):
    def fail(changes):
        raise StorageError("gone")

    shared = join(store, policy_file=policy)
    policy.write_text("version: 1\nagents: {second: {}}")
    monkeypatch.setattr(store, "commit", fail)
    with pytest.raises(StorageError):
        shared.reload()
    assert list(shared.context.ledger.policy.agents) == ["first"]


def test_a_policy_from_a_newer_version_is_reported_and_the_old_one_stays(store, policy):
    metrics = ProcessMetrics()
    shared = join(store, metrics, policy_file=policy)
    store.commit(Changes({Table.META: {Setting.POLICY: b"version: 1\na_newer_key: 1"}}))
    assert agents_of(shared) == ["first"]
    assert metrics.registry.get_sample_value("cleanstretch_policy_reload_success") == 0


def replace_policy(store, policy):
    """Returns a process that has moved the cluster on from the file's policy."""
    join(store, policy_file=policy)
    newer = policy.with_name("newer.yaml")
    newer.write_text("version: 1\nagents: {second: {}}")
    return join(store, policy_file=newer)


def test_a_restart_with_an_old_file_says_so_and_brings_nothing_back(store, policy, caplog):
    other, metrics = replace_policy(store, policy), ProcessMetrics()
    restarted = join(store, metrics, policy_file=policy)
    assert list(restarted.context.ledger.policy.agents) == ["second"]
    watch = PolicyWatch(restarted.context, restarted.reload, metrics, restarted.file_text)
    for _ in range(3):
        watch.look()
    assert agents_of(other) == agents_of(restarted) == ["second"]
    assert metrics.registry.get_sample_value("cleanstretch_policy_reload_success") == 0
    assert "To roll back" in caplog.text


def test_a_rollback_by_a_reload_or_a_comment_applies(store, policy):
    other = replace_policy(store, policy)
    join(store, policy_file=policy).reload()
    assert agents_of(other) == agents_of(join(store, policy_file=policy)) == ["first"]
    other.reload()
    policy.write_text(policy.read_text() + "\n# rolled back")
    join(store, policy_file=policy)
    assert agents_of(other) == ["first"]


def test_a_policy_that_a_failover_lost_is_published_again(store, policy):
    join(store, policy_file=policy)
    before = dict(store.scan(Table.META, limit=99))
    publisher = replace_policy(store, policy)
    store.commit(Changes({Table.META: before}))
    assert agents_of(publisher) == agents_of(join(store)) == ["second"]


def test_a_gateway_waits_for_a_policy_and_never_replaces_one(store, policy):
    with pytest.raises(StorageError, match="no policy to redact by"):
        as_follower(store, LedgerSettings(PLACE))
    with_file = LedgerSettings(PLACE, policy_file=policy)
    assert as_follower(store, with_file) == with_file
    join(store, policy_file=policy)
    assert as_follower(store, with_file) == as_follower(store, LedgerSettings(PLACE)) == LedgerSettings(PLACE)
