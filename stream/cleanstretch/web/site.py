"""Every page."""

from typing import Any

from cleanstretch.web.ladder import action_page, ladder_page
from cleanstretch.web.live import live_page
from cleanstretch.web.page import Page
from cleanstretch.web.review import review_page
from cleanstretch.web.run import run_page
from cleanstretch.web.runs import runs_page
from cleanstretch.web.setup import setup_page
from cleanstretch.web.tools import tools_page

PAGES: tuple[Page[Any], ...] = (
    ladder_page,
    action_page,
    live_page,
    runs_page,
    run_page,
    tools_page,
    review_page,
    setup_page,
)
