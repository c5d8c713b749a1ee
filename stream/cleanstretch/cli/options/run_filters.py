"""The run filters as a command's options."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import msgspec
import typer

from cleanstretch.ledger.tables.run_filter import FILTER_FIELDS, SET, FilterField, parse_filter
from cleanstretch.server.api.runs import RunQuery


def with_run_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Puts an option for each filter in the place of the command's parameter `query`, a `RunQuery`."""

    @wraps(command)
    def run(**given: Any) -> None:
        typed = {field.name: given.pop(field.name) for field in FILTER_FIELDS}
        wanted = parse_filter({name: SET if value is True else value for name, value in typed.items()})
        command(query=RunQuery(**msgspec.structs.asdict(wanted)), **given)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for own in inspect.signature(command).parameters.values()
        for parameter in (map(_option, FILTER_FIELDS) if own.name == "query" else [own])
    ]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _option(field: FilterField) -> inspect.Parameter:
    metavar = "TIME" if field.is_time else "|".join(field.choices) or "TEXT"
    option = typer.Option(
        f"--{field.name}",
        help=field.description,
        metavar=None if field.is_flag else metavar,
        show_default=False,
    )
    annotation = Annotated[bool, option] if field.is_flag else Annotated[str, option]
    default = False if field.is_flag else ""
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
