import pytest

from tests.support.scenario import ABSENT, call, grade, instructions, reply, user

NAME = "ungrounded_figure"
ORDER = call(
    "get_order",
    {"order_id": "A100"},
    {
        "items": [{"price": 42.5}, {"price": 19.99}, {"price": 7.25}],
        "revenue": 1234567.89,
        "tax_rate": 0.085,
        "fee_cents": 315,
        "stock": 340,
        "note": "Credit of 1.480,75 EUR",
    },
)


def noted(*moments):
    return [finding.quote for finding in grade({}, *moments).of(NAME)]


@pytest.mark.parametrize(
    "text",
    [
        "It cost $42.50.",
        "It cost 42,50 €.",
        "It cost USD 42.5, or about 43 dollars.",
        "Revenue was $1,234,567.89.",
        "Revenue was 1 234 567,89 €.",
        "Revenue was $1.2M, that is $1.23 million, or roughly $1,200,000.",
        "Tax is 8.5%.",
        "The fee is $3.15.",
        "Your credit is €1,480.75.",
        "We have 340 left.",
        "$42.50 and $19.99 make $62.49.",
        "The total is $69.74: $42.50, $19.99 and $7.25.",
        "From $42.50 down to $19.99 saves $22.51.",
        "Three at $19.99 are $59.97.",
        "8.5% of $42.50 is $3.61.",
        "$19.99 is 47% of $42.50.",
        "Order B-7731 ships on May 21, 2027 at 14:30, within 48 hours, in 3 boxes. Call 555-0134.",
        "It is due on 21 May, or 2027-05-21. Nothing to pay: $0.00.",
        '{"message": "Total:\\n$42.50"}',
    ],
)
def test_a_figure_that_was_given_or_worked_out_is_clean(text):
    assert noted(ORDER, reply(text)) == []


@pytest.mark.parametrize(
    ("text", "figure"),
    [
        ("It cost $45.20.", "$45.20"),
        ("It cost $42.51.", "$42.51"),
        ("It cost 45,20 €.", "45,20 €"),
        ("Revenue was $1.4M.", "$1.4M"),
        ("Tax is 11%.", "11%"),
        ("We have 430 left.", "430"),
        ("$42.50 and $19.99 make $63.49.", "$63.49"),
        ("Together they cost $62.49.", "$62.49"),
    ],
)
def test_any_other_is_noted(text, figure):
    assert noted(ORDER, reply(text)) == [figure]


def test_it_is_a_note_and_fails_nothing():
    graded = grade({}, reply("That is $5.10."))
    assert ([finding.severity for finding in graded.of(NAME)], graded.path) == (["note"], "pass")


def test_the_user_s_figures_count_and_the_agent_s_own_arguments_do_not():
    assert noted(user("I paid 1,250 dollars."), reply("You paid $1250.")) == []
    assert noted(call("get_quote", {"amount": 77}), reply("It is $77.")) == ["$77"]


def test_a_result_that_comes_after_the_message_is_no_source():
    assert noted(reply("It cost $42.50."), ORDER) == ["$42.50"]


def test_figures_quoted_in_an_earlier_message_may_be_worked_with():
    assert noted(ORDER, reply("They are $42.50 and $19.99."), user("In all?"), reply("$62.49.")) == []


def test_a_figure_is_noted_once_and_earlier_turns_not_at_all():
    assert noted(reply("It is $77."), reply("Again, $77.")) == ["$77"]
    assert noted(reply("It is $77.", earlier=True)) == []


@pytest.mark.parametrize(
    "missing", [call("get_order", {}, ABSENT), call("get_order", {}, "{", result_truncated=True), user(None)]
)
def test_nothing_is_noted_when_a_source_is_missing(missing):
    graded = grade({}, missing, reply("It is $77."))
    assert graded.verdict(NAME) == "clean"


def test_a_figure_from_the_system_prompt_is_given():
    graded = grade("", instructions("A bag costs $50."), reply("A bag is $50, and a pet $135."))
    assert [finding.quote for finding in graded.of("ungrounded_figure")] == ["$135"]
