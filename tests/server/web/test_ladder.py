from datetime import date, timedelta

import pytest

from cleanstretch.ledger.ladder.chart import Chart, Day
from cleanstretch.server.web.chart import DAYS, draw
from cleanstretch.server.web.wording import moment
from tests.server.web.browsing import NOW, Site
from tests.support.ladder import FIRST_START, build, policy

MINUTE = 60 * 10**9


async def test_the_ladder_and_an_action_say_all_that_is_missing(filled):
    standings = (await (await filled.client.get("/api/ladder?action=send_invoice")).json())["actions"]
    (reasons,) = (one["reasons"] for one in standings)
    assert len(reasons) > 3
    for path in ("/", "/action?agent=billing-agent&action=send_invoice"):
        text = (await filled.read(path)).text
        assert [reason for reason in reasons if reason not in text] == []


async def test_an_action_marks_its_breaks_releases_and_decisions(filled):
    page = await filled.read("/action?agent=support-agent&action=refund_order")
    marks = [one["href"] for tag, one in page.elements if tag == "use" and "x" in one]
    assert sorted(marks) == ["#i-decision", "#i-fail", "#i-fail", "#i-release"]
    assert "Kept at approve by support-lead" in page.text
    assert "New release atlas-2 prompt=7" in page.text


async def test_the_pages_lead_from_missing_checks_to_a_draw_and_explain_an_empty_row(tmp_path):
    async with Site(tmp_path, policy("notify")) as site:
        site.close_runs(*(build("unasked", start=FIRST_START + at).events for at in range(3)))
        assert "require_outcomes: false" in (await site.read("/")).text
        action = await site.read("/action?agent=support-agent&action=refund_order")
        (draw_link,) = (link for link in action.values("href") if link.endswith("#sample"))
        drawn = await site.read(draw_link.partition("#")[0])
        assert len([path for path in drawn.values("data-post") if path.endswith("/labels")]) == 3

        site.close_runs(build("read", start=FIRST_START + 9, release="v2").events)
        text = (await site.read("/")).text
        assert "no run in this release yet" in text
        assert "cleanstretch carry support-agent --from v1 --to v2" in text

        site.pipeline.context.use_policy(policy("notify", extra="budget: {calls: 9}"), "policy")
        site.pipeline.context.publish_policy()
        assert "being graded again: 0 of 1 so far" in (await site.read("/")).text


async def test_a_break_and_two_releases_on_one_day_are_told_in_order_with_their_times(tmp_path):
    async with Site(tmp_path, policy()) as site:
        runs = [("clean", "v1"), ("clean", "v2"), ("blind", "v2"), ("blind", "v3"), ("repeat", "v3")]
        built = [
            build(kind, start=FIRST_START + at * MINUTE, release=name) for at, (kind, name) in enumerate(runs)
        ]
        site.close_runs(*(one.events for one in built))
        page = await site.read("/action?agent=support-agent&action=refund_order")
        told = [
            (3, "Broken by a crossed line (write_before_verify) in v3"),
            (3, "New release v3"),
            (2, "Broken by a crossed line (write_before_verify) in v2"),
            (1, "New release v2"),
            (0, "New release v1"),
        ]
        lines = (moment(FIRST_START + at * MINUTE, f"%-d %b, %H:%M {text}") for at, text in told)
        assert " ".join(lines) in page.text
        assert f"/runs/{built[-1].run_id}" in page.values("href", having="data-item")
        assert "since a crossed line (write_before_verify)" in (await site.read("/")).text


async def test_a_change_of_rung_leads_to_the_actions_events(tmp_path):
    async with Site(tmp_path, policy()) as site:
        site.close_runs(build(start=FIRST_START).events)
        site.pipeline.context.use_policy(policy("notify"), "policy")
        action = "/action?agent=support-agent&action=refund_order"
        assert f"{action}#events" in (await site.read("/")).values("href")
        assert "The rung changed to notify" in (await site.read(action)).text


async def test_the_sample_says_where_the_runs_are_when_they_name_no_environment(tmp_path):
    async with Site(tmp_path, policy()) as site:
        site.close_runs(build(environment="", start=NOW).events)
        page = await site.read("/review")
        assert "Some runs name no environment" in page.text
        (other,) = (link for link in page.values("href") if "unknown" in link and "#sample" in link)
        assert "0 of 1 labelled" in (await site.read(other.partition("#")[0])).text


async def test_an_answer_about_one_call_does_not_count_as_a_labelled_run(tmp_path):
    async with Site(tmp_path, policy()) as site:
        site.close_runs((run := build(start=NOW)).events)
        for given, count in (({"steps": [{"step": 0, "necessary": True}]}, 0), ({"label": "good"}, 1)):
            assert (
                await site.client.post(f"/api/runs/{run.run_id}/labels", json=given | {"owner": "lead"})
            ).ok
            assert f"{count} of 1 labelled" in (await site.read("/review")).text


def day(number, stretch):
    return Day(
        date(2027, 1, 1) + timedelta(number), {"clean": 2, "fault": 1}, stretch, "approve", "one", False
    )


def test_a_quiet_day_keeps_the_stretch_and_a_far_past_is_left_out():
    drawing = draw(Chart([day(-9000, 2), day(0, 4), day(3, 6)], [], []), 50)
    assert len(drawing.columns) == DAYS
    assert [(one.stretch, one.clean, one.failed) for one in drawing.columns[-5:]] == [
        (2, 0, 0),
        (4, 2, 1),
        (4, 0, 0),
        (4, 0, 0),
        (6, 2, 1),
    ]


@pytest.mark.parametrize("stretch", [0, 1, 9, 10, 57, 300, 999, 1_234_567])
def test_the_axis_holds_the_stretch_and_halves_evenly(stretch):
    top = draw(Chart([day(0, stretch)], [], []), 0).top
    assert stretch < top <= max(1.3 * stretch, 12)
    assert top % 2 == 0
