"""What the guard did, as the pages tell it."""

from tests.guard.test_spans import POLICY, Library
from tests.server.web.browsing import Site


async def test_the_pages_tell_a_prevented_crossing_from_a_real_one_and_count_approvals(tmp_path):
    library = Library(tmp_path)
    with library.run():
        library.call("waive_fine")
        library.say("I have waived the fine on L7.")
        library.call("get_loan")
        library.carry_out(library.conversation.approve(library.propose("waive_fine"), by="desk"))
        library.call("renew_loan")
        library.say("That is all.")
    async with Site(tmp_path, POLICY) as site:
        ladder, run = await site.read("/"), await site.read(f"/runs/{library.receipt.run_id}")
        assert "1 approval asked for, 1 saved 2 crossings prevented" in ladder.text
        assert "on hold" not in ladder.text
        (prevented,) = (link for link in ladder.values("href") if "prevented=true" in link)
        for path in ("/live", "/review", prevented):
            assert "write_before_verify, prevented" in (await site.read(path)).text
    for words in (
        "Crossing prevented",
        "stopped by the guard",
        "The guard withheld this reply",
        "ask waive_fine",
    ):
        assert words in run.text
    assert "Line crossed" not in run.text
