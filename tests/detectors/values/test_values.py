import pytest

from cleanstretch_detectors.values import digest


@pytest.mark.parametrize("whole", [0.0, 7.0, -7.0, 1e15, 1e16, 1.25e17, -1e22, 1.5e300])
def test_a_whole_float_equals_its_integer_wherever_it_stands(whole):
    for wrap in (lambda n: n, lambda n: [n, "e"], lambda n: {"a": n}, lambda n: {"a": [n], "b": 1.5}):
        assert digest(wrap(whole)) == digest(wrap(int(whole))) != digest(wrap(int(whole) + 1))


def test_a_digest_never_changes_since_findings_take_their_ids_from_it():
    assert digest({"b": 1.0, "a": "é"}) == "57314194b704d9519232"
