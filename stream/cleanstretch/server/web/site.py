"""Every page."""

from typing import Any

from cleanstretch.server.web.conversation import conversation_page
from cleanstretch.server.web.ladder import action_page, ladder_page
from cleanstretch.server.web.live import live_page
from cleanstretch.server.web.overview import overview_page
from cleanstretch.server.web.page import Page
from cleanstretch.server.web.review import review_page
from cleanstretch.server.web.run import run_page
from cleanstretch.server.web.runs import runs_page
from cleanstretch.server.web.setup import draft_page, setup_page
from cleanstretch.server.web.tools import tools_page

PAGES: tuple[Page[Any], ...] = (
    ladder_page,
    action_page,
    overview_page,
    live_page,
    runs_page,
    run_page,
    conversation_page,
    tools_page,
    review_page,
    setup_page,
    draft_page,
)
