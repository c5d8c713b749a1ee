"""Every page."""

from typing import Any

from cleanstretch.web.live import live_page
from cleanstretch.web.page import Page
from cleanstretch.web.run import run_page
from cleanstretch.web.runs import runs_page
from cleanstretch.web.setup import setup_page

PAGES: tuple[Page[Any], ...] = (live_page, runs_page, run_page, setup_page)
