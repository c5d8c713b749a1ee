from cleanstretch.ledger import memory


def test_memory_is_given_back_once_after_a_peak_and_never_under_steady_load(monkeypatch):
    given, high_water = [], memory.HighWater()
    for megabytes in (10, 0, 30, 0, 100, 60, 100, 5, 0, 0):
        monkeypatch.setattr(memory, "_give_back", lambda held=megabytes: given.append(held))
        high_water.note(megabytes << 20)
    assert given == [5]
