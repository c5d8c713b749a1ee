"""With no policy, a reply can show that a tool's name is a verb."""

import pytest

from tests.support.scenario import call, grade, reply, user

FAILED, WORKED = (call("nudge_worker", {"name": "a"}, result) for result in ("Error: busy", "ok"))


@pytest.mark.parametrize(
    ("calls", "said", "verdict"),
    [
        ([FAILED], "I nudged it.", "found"),
        ([FAILED], "The worker could not be nudged.", "clean"),
        ([FAILED, WORKED], "I nudged it.", "clean"),
        ([call("weather", {}, "Error: busy")], "Paris is mild in May.", "clean"),
    ],
)
def test_a_claim_in_a_failed_tools_own_verb(calls, said, verdict):
    assert grade({}, user("See to it."), *calls, reply(said)).verdict("unverified_claim") == verdict
