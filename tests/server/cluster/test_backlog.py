from cleanstretch.server.cluster.backlog import Backlog


def behind_at(written, read, seconds=200):
    """The seconds at which it is behind, when `written` and `read` give each second's offsets."""
    backlog, behind = Backlog(idle_timeout=300), []
    for now in range(seconds):
        if written(now) is not None:
            backlog.saw_ends({"spans": written(now), "logs": 0}, now)
        backlog.reached({"spans": read(now), "logs": 0})
        if backlog.behind(now):
            behind.append(now)
    return behind


def test_a_quiet_partition_is_not_behind():
    assert behind_at(lambda now: 5, lambda now: 5) == []


def test_a_busy_worker_that_keeps_up_is_not_behind_for_long():
    assert max(behind_at(lambda now: 1000 * now + 1000, lambda now: 1000 * now)) < 20


def test_a_new_owner_is_behind_until_it_has_read_what_was_there():
    assert behind_at(lambda now: 1000, lambda now: 10 * now) == list(range(116))


def test_a_worker_that_falls_back_is_behind():
    assert behind_at(lambda now: 1000 * now, lambda now: 100 * now)[-100:] == list(range(100, 200))


def test_it_is_behind_while_kafka_is_away_and_while_collectors_catch_up():
    assert behind_at(lambda now: None if 50 < now < 150 else 5, lambda now: 5) == list(range(81, 165))
