"""Combining two reports of one thing."""

from msgspec.structs import replace

from cleanstretch.model.events import Call, Context, Exchange
from cleanstretch_detectors.values import without_namespaces


def inherit(outer: Context | None, inner: Context | None) -> Context | None:
    """The context that holds on a span: its own attributes, then its ancestors', then its resource's."""
    return overlay(outer, inner, inner.from_resource if inner else ())


def overlay(below: Context | None, above: Context | None, weak: tuple[str, ...] = ()) -> Context | None:
    """Merges two contexts. What `above` sets wins, except for its `weak` names, which only fill gaps."""
    if above is None or below is None:
        return above or below
    if above == below:
        return below
    own = {field: value for field in above.__struct_fields__ if (value := getattr(above, field))}
    maps = {"tenants": below.tenants | above.tenants, "labels": below.labels | above.labels}
    for name in weak:
        field, _, key = name.partition(".")
        if not key and getattr(below, field):
            own.pop(field, None)
        elif key and key in getattr(below, field):
            maps[field][key] = getattr(below, field)[key]
    return replace(below, **own | maps | {"from_resource": ()})


def fill_call(call: Call, other: Call) -> Call:
    """The call, with what it lacks taken from another report of it."""
    call = replace(call, name=call.name or other.name, id=call.id or other.id)
    if other.has_arguments and (
        not call.has_arguments
        or (call.arguments_truncated and not other.arguments_truncated)
        or (isinstance(other.arguments, dict) and not isinstance(call.arguments, dict))
    ):
        call.arguments, call.has_arguments = other.arguments, True
        call.arguments_truncated = other.arguments_truncated
    if other.has_result and (not call.has_result or (call.result_truncated and not other.result_truncated)):
        call.result, call.has_result, call.result_truncated = other.result, True, other.result_truncated
    return call


def fill_exchange(exchange: Exchange, other: Exchange) -> Exchange:
    with_input = exchange if exchange.input is not None else other
    with_tokens = exchange if exchange.input_tokens or exchange.output_tokens else other
    instructed = exchange if exchange.instructions or exchange.instructions_base else other
    return replace(
        with_input,
        instructions=instructed.instructions,
        instructions_base=instructed.instructions_base,
        output=other.output if exchange.output is None else exchange.output,
        response_id=exchange.response_id or other.response_id,
        model=exchange.model or other.model,
        input_tokens=with_tokens.input_tokens,
        output_tokens=with_tokens.output_tokens,
        asked_for_tools=exchange.asked_for_tools or other.asked_for_tools,
        tools_digest=exchange.tools_digest or other.tools_digest,
    )


def same_tool(one: str, other: str) -> bool:
    """Whether two names could be one tool's, with or without a namespace. A missing name could be any."""
    if one == other or not one or not other:
        return True
    return one in without_namespaces(other) or other in without_namespaces(one)
