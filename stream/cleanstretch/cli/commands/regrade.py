"""The command `regrade`."""

import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from cleanstretch.cli.options.connection import (
    DEFAULT_DATA,
    DataOption,
    Format,
    FormatOption,
    PolicyOption,
    TokenOption,
    UrlOption,
    connect,
    require_redaction_key,
)
from cleanstretch.cli.views.terminal import errors, escaped, print_json
from cleanstretch.ledger.context import open_folder
from cleanstretch.ledger.revisions.regrading import Change, Verdicts
from cleanstretch.model.errors import RefusedError
from cleanstretch.model.policy.loader import parse_policy, read_text
from cleanstretch.server.api.regrade import (
    RegradeRequest,
    RegradeStep,
    held_policy,
    keys_too_late,
    regrade_runs,
)
from cleanstretch.server.web.wording import counted

_CHANGES_SHOWN = 20


def regrade(
    policy: PolicyOption = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Make the changes. Without it, none is made.")
    ] = False,
    data: DataOption = DEFAULT_DATA,
    url: UrlOption = None,
    token: TokenOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Grade stored runs again under a new policy. It shows what would change, and pages nobody."""
    from cleanstretch.server.single.serve import sole_server

    text = read_text(policy) if policy else ""
    if policy:
        parse_policy(text, str(policy))  # Here, so that a mistake is reported under the file's name.
    call = connect(data, url, token)
    if not url:
        require_redaction_key(data)
    served, too_late = True, []
    with ExitStack() as stack:
        try:
            if not url:
                stack.enter_context(sole_server(data))
                served = False
        except RefusedError:
            pass
        if not (apply and text):
            stack.close()
        elif not served:
            # With no server, the ledger holds the policy. The lock keeps one from starting meanwhile.
            too_late = _adopt(data, text)
            call = connect(data, url, token)
        total = RegradeStep(next="")
        with errors().status("Regrading") as status:
            while total.next is not None:
                step = call(regrade_runs, RegradeRequest(text, apply, total.next))
                total.add(step)
                total.frozen, total.held, total.next = step.frozen, step.held, step.next
                total.too_late = too_late or step.too_late
                status.update(f"Regrading: {counted(total.runs, 'run')} so far")
    if format is Format.JSON:
        report = msgspec.to_builtins(total)
        del report["next"]
        print_json({"applied": apply} | report)
    else:
        print("\n".join(map(escaped, [*_changes(total.changes), *_summary(total, apply, served)])))


def _adopt(data: Path, text: str) -> list[str]:
    context = open_folder(data, redaction_key=os.environ.get("CLEANSTRETCH_REDACTION_KEY"))
    too_late = keys_too_late(held_policy(context), parse_policy(text))
    context.use_policy(text, "policy")
    context.publish_policy()
    return too_late


def _moved(before: Verdicts | None, after: Verdicts | None) -> list[str]:
    if before is None or after is None:
        return ["a new run" if after else "joined to another run"]
    fields = ((name, getattr(before, name), getattr(after, name)) for name in ("agent", "path", "outcome"))
    return [f"{name} {old} -> {new}" for name, old, new in fields if old != new]


def _changes(changes: list[Change]) -> list[str]:
    lines = []
    for change in changes[:_CHANGES_SHOWN]:
        lines.append(f"{change.run_id}  {', '.join(_moved(change.before, change.after)) or 'same verdicts'}")
        lines += [f"  - {found.detector} ({found.severity})" for found in change.cleared]
        lines += [f"  + {found.detector} ({found.severity}): {found.message}" for found in change.raised]
    if len(changes) > _CHANGES_SHOWN:
        lines.append(f"and {len(changes) - _CHANGES_SHOWN:,} more, which --format json lists")
    return [*lines, ""] if lines else []


def _summary(total: RegradeStep, applied: bool, served: bool) -> list[str]:
    kinds: Counter[str] = Counter()
    for change in total.changes:
        kinds.update(_moved(change.before, change.after))
        kinds.update(f"{found.detector} ({found.severity}) raised" for found in change.raised)
        kinds.update(f"{found.detector} ({found.severity}) cleared" for found in change.cleared)
    lines = [
        f"Of {counted(total.runs, 'run')}, {len(total.changes):,} {'changed' if applied else 'would change'} "
        f"in verdict or findings, and {total.revised:,} {'got' if applied else 'would get'} a new revision.",
        *(f"  {count:>6,}  {kind}" for kind, count in kinds.most_common()),
    ]
    if total.frozen:
        lines.append(f"Not touched: {counted(total.frozen, 'frozen run')}, whose spans are no longer kept.")
    if total.open:
        lines.append(f"Not touched: {counted(total.open, 'open trace')}, which the server grades.")
    if total.too_late:
        lines.append(f"Changes to {', '.join(total.too_late)} act as spans arrive, so not on stored runs.")
    holder = "The server" if served else "The ledger"
    if applied and not served:
        lines.append("The ledger now holds this policy. A server uses it unless its --policy names another.")
    elif applied:
        lines.append("The server holds this policy, and grades new runs by it.")
    elif total.held:
        lines.append(f"Nothing was changed. {holder} holds this policy: add --apply to regrade by it.")
    elif served:
        lines.append(
            "Nothing was changed, and the server holds another policy. To adopt this one, put it in the "
            "server's policy file: the server then regrades by itself."
        )
    else:
        lines.append(
            "Nothing was changed, and the ledger holds another policy. Add --apply to adopt this one."
        )
    return lines
