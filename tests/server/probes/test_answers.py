"""A pass needs a record, and the whole of a paged answer."""

import pytest

from tests.support.pipeline import Pipeline
from tests.support.probing import creating, policy_with, probed

ONE, OTHER = {"id": 1, "title": "Paid"}, {"id": 2, "title": "Paid"}
NEXT = {"Link": '</tickets?page=2>; rel="next"'}
TITLED = {"equals": {"title": "Paid"}}


@pytest.fixture
def outcome_of(tmp_path, tickets):
    def outcome_of(probe, *pages):
        """A page is a body, or its headers and body. The probe gets them at both of its attempts."""
        target = {"url": tickets.url, "headers": {"Authorization": "Bearer ${TRACKER_TOKEN}"}}
        search = {"get": "/tickets?request={r}", "values": {"r": "arguments.request"}}
        tickets.answers = [(200, *page) if type(page) is tuple else (200, {}, page) for page in pages] * 2
        return probed(
            Pipeline.in_folder(tmp_path / "data", policy_with(target, search | probe)), creating()
        ).outcome

    return outcome_of


@pytest.mark.parametrize(
    ("probe", "answer", "outcome"),
    [
        ({}, {"ok": False}, "unknown"),
        ({}, {"ok": True}, "unknown"),
        ({}, {"error": {"message": "rate limited"}}, "unknown"),
        ({}, {"status": "not_found", "request": "r1"}, "unknown"),
        ({}, {"message": "No such ticket"}, "unknown"),
        ({}, {"count": 0}, "unknown"),
        ({}, {"request": "r1", "tickets": []}, "unknown"),
        ({}, {"items": []}, "fail"),
        ({}, {"ok": True, "data": None}, "fail"),
        ({}, {"took": 2, "hits": {"total": {"value": 0}, "hits": []}}, "fail"),
        ({}, {"_id": "r1", "found": False}, "fail"),
        ({}, [None], "fail"),
        ({}, {"items": [ONE, OTHER]}, "fail"),
        ({}, {"items": [ONE], "total": 1, "has_more": False, "next": None}, "pass"),
        ({}, ONE | {"tags": [], "total": 25, "error": None}, "pass"),
        (TITLED, {"data": ONE}, "pass"),
        (TITLED, ONE | {"status": "failed"}, "pass"),
        (TITLED, {"error": "rate limited"}, "unknown"),
        ({"equals": {"ok": True}}, {"ok": False}, "fail"),
        ({"equals": {"data.title": "Paid"}}, {"data": ONE}, "pass"),
        ({"count": 0}, {"items": []}, "pass"),
        ({"count": 0, "records": "items"}, {"items": [], "errors": ["timeout"]}, "unknown"),
        ({"records": "lines"}, {"id": 7, "total": 25, "lines": [ONE]}, "pass"),
    ],
)
def test_a_pass_needs_a_record(outcome_of, probe, answer, outcome):
    assert outcome_of(probe, answer) == outcome


@pytest.mark.parametrize(
    ("pages", "outcome"),
    [
        ([(NEXT, {"items": [ONE]}), {"items": [OTHER]}], "fail"),
        ([(NEXT, {"items": []}), {"items": [ONE]}], "pass"),
        ([{"items": [ONE], "links": {"next": "?page=2"}}, {"items": [OTHER]}], "fail"),
        ([{"items": [ONE], "nextPageToken": "b"}, {"items": [], "total": 1}], "pass"),
        ([{"items": [ONE], "next_cursor": "b"}] * 2, "unknown"),
        ([{"items": [ONE], "has_more": True}], "unknown"),
        ([{"items": [ONE, OTHER], "has_more": True}], "fail"),
        ([{"items": [ONE], "meta": {"total": 2}}], "unknown"),
        ([({"X-Total-Count": "2"}, {"items": [ONE]})], "unknown"),
    ],
)
def test_a_pass_needs_every_page(outcome_of, pages, outcome):
    assert outcome_of({"records": "items"}, *pages) == outcome


def test_a_link_that_leaves_the_target_is_not_followed(tmp_path, tickets):
    target = {"url": f"{tickets.url}/api", "headers": {"Authorization": "Bearer ${TRACKER_TOKEN}"}}
    tickets.answers = [(200, {}, {"items": [ONE], "next": f"{tickets.url}/api-2/tickets"})] * 2
    pipeline = Pipeline.in_folder(tmp_path / "data", policy_with(target, {"get": "/tickets"}))
    assert (probed(pipeline, creating()).outcome, set(tickets.reads)) == ("unknown", {"/api/tickets"})


@pytest.mark.parametrize(("equals", "outcome"), [({}, "unknown"), ({"n": 1}, "fail")])
def test_a_count_of_zero_is_no_record(tmp_path, equals, outcome):
    (tmp_path / "empty.db").touch()
    probe = {"sql": "SELECT count(*) AS n FROM sqlite_master", "equals": equals}
    policy = policy_with({"url": f"sqlite:///{tmp_path}/empty.db"}, probe)
    assert probed(Pipeline.in_folder(tmp_path / "data", policy), creating()).outcome == outcome
