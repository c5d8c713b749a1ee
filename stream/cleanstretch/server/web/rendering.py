"""Turns a view into HTML. Every value that a template prints is escaped, with its unseen characters shown."""

import hashlib
import time
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import counters
from cleanstretch.ledger.tables.settings import Setting, read_settings
from cleanstretch.server.web import wording
from cleanstretch.server.web.page import View, Visit
from cleanstretch_detectors.values import clip

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
SIGNED_OUT = "signed-out"
"""The password that signing out leaves a browser with."""
_FILTERS = (
    clip,
    wording.ago,
    wording.at_most,
    wording.breakable,
    wording.counted,
    wording.day,
    wording.duration,
    wording.indented,
    wording.inline,
    wording.meaning,
    wording.moment,
    wording.number,
    wording.percent,
    wording.span,
    wording.with_code,
)


class Asset(NamedTuple):
    path: str
    """Holds a digest of all assets, so that a browser can keep it for good, and scripts can import each other."""
    body: bytes
    content_type: str


@cache
def assets() -> dict[str, Asset]:
    found = (files("cleanstretch.server.web") / "static").iterdir()
    bodies = dict(sorted((one.name, one.read_bytes()) for one in found if _type_of(one.name)))
    digest = hashlib.sha256(b"".join(bodies.values())).hexdigest()[:12]
    return {name: Asset(f"/static/{digest}/{name}", body, _type_of(name)) for name, body in bodies.items()}


def _type_of(name: str) -> str:
    return _TYPES.get(name.rpartition(".")[2], "")


def _finalize(value: object) -> object:
    return wording.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("cleanstretch.server.web"),
        autoescape=True,
        finalize=_finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update({one.__name__: one for one in _FILTERS})
    templates.globals.update(
        assets=assets(),
        signed_out=SIGNED_OUT,
        anchor=wording.anchor,
        link=wording.link,
        run_link=wording.run_link,
    )
    return templates


def render(visit: Visit, view: View) -> str:
    context = visit.caller.context
    frame = {
        "now": context.ledger.clock(),
        "unreviewed": counters.total(context.store, catalog.UNREVIEWED_CROSSINGS),
        "policy_problem": (read_settings(context.store, Setting.POLICY_PROBLEM)[0] or b"").decode(),
        "signed_in": visit.caller.name,
        "may_review": visit.may_review,
    }
    return _templates().get_template(view.template).render(frame | view.values)


def render_error(status: int, message: str) -> str:
    return render_bare("error.html", phrase=HTTPStatus(status).phrase, message=message)


def render_bare(template: str, **values: str) -> str:
    """Reads nothing from the ledger, which may be what failed, or not the visitor's to see."""
    frame = {
        "now": time.time_ns(),
        "unreviewed": 0,
        "policy_problem": "",
        "signed_in": "",
        "may_review": False,
    }
    return _templates().get_template(template).render(frame | values)
