import pytest

from cleanstretch.model.retry_after import seconds_to_wait

NOW = 1_800_000_000  # 15 January 2027, 08:00:00 UTC


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        (" 1.5 ", 1.5),
        ("Fri, 15 Jan 2027 08:00:30 GMT", 30),
        ("Fri Jan 15 08:00:30 2027", 30),
        ("Fri, 15 Jan 2027 07:00:00 GMT", 0),
        ("9" * 5000, 365 * 86_400),
        *((header, 0) for header in ("", "soon", "-3", "nan", "inf", "²")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_seconds_and_dates_are_read_and_nothing_else(header, seconds):
    assert seconds_to_wait(header, NOW) == seconds
