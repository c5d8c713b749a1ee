import pytest

from cleanstretch.server.web import wording


@pytest.mark.parametrize(
    ("show", "value", "shown"),
    [
        (wording.percent, 0.99999, ">99.9%"),
        (wording.percent, 0.00001, "<0.1%"),
        (wording.percent, 1, "100%"),
        (wording.at_most, 0.0201, "≤ 2.1%"),
        (wording.at_most, 0.07, "≤ 7%"),
        (wording.duration, 0.9999, "1.0 s"),
        (wording.duration, 3725, "1 h 2 min"),
        (wording.span, -3, "0 s"),
        (wording.visible, "a\u202eb\rc\r\nd", "a\\u202eb\\rc\r\nd"),
        (wording.visible, "می\u200cشد 👩\u200d💻", "می\u200cشد 👩\u200d💻"),
        (wording.run_link, "a/b?c#d", "/runs/a%2Fb%3Fc%23d"),
    ],
)
def test_how_a_value_reads(show, value, shown):
    assert show(value) == shown
