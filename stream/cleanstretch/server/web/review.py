"""Unreviewed crossings, and the week's sample."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ledger.evidence.actions import PRODUCTION
from cleanstretch.model.errors import InputError, NotFoundError
from cleanstretch.server.api.reviews import CrossingQuery, SampleQuery, get_sample, list_crossings
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch.server.web.runs import environments, row_of

_CROSSINGS_PER_PAGE = 25
_WEEK = timedelta(7)


class ReviewFields(Struct):
    agent: str = ""
    environment: str = ""
    detector: str = ""
    cursor: Annotated[str, Meta(max_length=256)] = ""
    week: date | None = None
    action: str = ""


@page("/review")
def review_page(visit: Visit, fields: ReviewFields) -> View:
    if fields.week and not 1970 < fields.week.year < 2500:
        raise InputError(f"There is no sample for the week of {fields.week}.")
    caller, ledger = visit.caller, visit.caller.context.ledger
    chosen = {"agent": fields.agent, "environment": fields.environment, "detector": fields.detector}
    query = CrossingQuery(
        fields.agent, fields.environment, fields.detector, _CROSSINGS_PER_PAGE, fields.cursor
    )
    sampled_from = fields.environment or PRODUCTION
    sample = get_sample.handle(
        caller, SampleQuery(fields.week, fields.agent, sampled_from, action=fields.action)
    )
    drawn = []
    for one in sample.runs:
        with suppress(NotFoundError):  # It was erased a moment ago.
            drawn.append((row_of(ledger.run(one.run_id)), one.labels))
    today = date(1970, 1, 1) + timedelta(ledger.clock() // (86_400 * 10**9))
    return View(
        "review.html",
        {
            "chosen": chosen,
            "paged": bool(fields.cursor),
            "environments": environments(caller.context, fields.environment),
            "crossings": list_crossings.handle(caller, query),
            "drawn": drawn,
            "labelled": sum(any(label.label for label in labels) for _, labels in drawn),
            "action": fields.action,
            "sampled_from": sampled_from,
            "week": sample.week,
            "earlier_week": sample.week - _WEEK,
            "later_week": sample.week + _WEEK if sample.week + _WEEK <= today else None,
        },
    )
