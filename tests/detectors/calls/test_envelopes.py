from tests.detectors.calls.test_results import shell


def test_a_process_that_a_signal_ended_has_failed():
    ends = [
        {"stdout": "", "signal": signal, "exit_code": code} for signal, code in ((None, 0), ("SIGSEGV", None))
    ]
    assert [shell("git push", end) for end in ends] == ["ok", "error"]
