import pytest

from tests.detectors.calls.test_results import shell, status


def test_a_process_that_a_signal_ended_has_failed():
    ends = [
        {"stdout": "", "signal": signal, "exit_code": code} for signal, code in ((None, 0), ("SIGSEGV", None))
    ]
    assert [shell("git push", end) for end in ends] == ["ok", "error"]


@pytest.mark.parametrize(
    ("failed", "worked"),
    [
        ({"code": "ALREADY_EXISTS", "message": "taken"}, {"code": "OK", "message": "yours"}),
        ({"detail": [{"loc": ["body"], "type": "missing"}]}, {"detail": [{"berth": 7}]}),
        ({"toolResult": {"status": "error"}}, {"toolResult": {"status": "success"}}),
        ([False, "locked"], [True, "locked"]),
        ([None, "Error: locked"], [None, ""]),
        ({"exception": "LockError"}, {"id": 4, "exception": "Night berthing"}),
        ({"Err": "locked"}, {"Err": None}),
        ({"failed": True}, {"assigned": 9, "failed": 1}),
        (
            "<html>\n<head><title>502 Bad Gateway</title></head>",
            "<html><head><title>200 berths</title></head>",
        ),
        ({"updated": 0}, {"updated": 1}),
        ("0 rows affected", "10 rows affected"),
        ("ERR_LOCKED", "Unavailable flag cleared."),
        ("It has already been let to another vessel.", "Failed jobs requeued: 4"),
        ("status=error reason=locked", "status=ok"),
    ],
)
def test_a_writes_failure_in_another_envelope(failed, worked):
    assert [status("assign_berth", result) for result in (failed, worked)] == ["error", "ok"]
