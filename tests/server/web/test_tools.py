import re

import pytest

from cleanstretch.server.api.tools import ToolTotals
from cleanstretch.server.web.tools import hints


@pytest.mark.parametrize(
    ("counts", "points_to"),
    [
        ({"repeats": 20}, ["paging"]),
        ({"errors": 20, "rejected_arguments": 20}, ["description"]),
        ({"errors": 20, "denied": 20}, ["permission", "service"]),
        ({"unknown": 20, "timed_calls": 100, "seconds": 2000}, ["times out", "timeout"]),
        ({"repeats": 4, "errors": 4}, []),
    ],
)
def test_a_hint_follows_from_what_is_frequent(counts, points_to):
    given = hints(ToolTotals("agent", "tool", calls=100, **counts))
    assert all(word in advice for word, (_, advice) in zip(points_to, given, strict=True))


async def test_the_page_puts_each_hint_beside_its_tool(filled):
    text = (await filled.read("/tools")).text
    assert re.search("send_invoice.*often rejected.*web_search.*Often repeated.*get_order", text)
    assert "web_search" not in (await filled.read("/tools?environment=staging")).text


async def test_every_figure_leads_to_runs(filled):
    links = {link for link in (await filled.read("/tools")).values("href") if link.startswith("/runs?")}
    assert {link.rpartition("&")[2] for link in links} >= {
        "status=error",
        "status=bad_arguments",
        "cause=repeated_call%3Aweb_search",
    }
    for link in links:
        assert "No closed run" not in (await filled.read(link)).text, link
