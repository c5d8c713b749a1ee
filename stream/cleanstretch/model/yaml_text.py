"""Writes YAML that the policy's loader reads back to the same values, whatever text a trace put in them."""

import io
import re
from decimal import Decimal
from typing import Any

import yaml

_PLAIN = re.compile(r"[A-Za-z_][\x20-\x7e]*")
_ONE_LINE = 70


class _Dumper(yaml.SafeDumper):
    compact = True

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    bare = _PLAIN.fullmatch(text) and text.lower() not in ("yes", "no", "on", "off", "true", "false")
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if bare else '"')


def _number(dumper: _Dumper, number: float) -> yaml.Node:
    digits = format(Decimal(repr(number)), "f")
    return dumper.represent_scalar("tag:yaml.org,2002:float", digits if "." in digits else f"{digits}.0")


def _mapping(dumper: _Dumper, mapping: dict[str, Any]) -> yaml.Node:
    flat = not any(isinstance(value, dict | list) for value in mapping.values())
    short = dumper.compact and flat and len(str(mapping)) <= _ONE_LINE
    return dumper.represent_mapping("tag:yaml.org,2002:map", mapping, flow_style=short)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(float, _number)
_Dumper.add_representer(dict, _mapping)


def yaml_text(document: dict[str, Any], *, compact: bool = True) -> str:
    """With `compact`, a short mapping of plain values takes one line."""
    stream = io.StringIO()
    dumper = _Dumper(stream, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)
    dumper.compact = compact
    dumper.open()
    dumper.serialize(dumper.represent_mapping("tag:yaml.org,2002:map", document, flow_style=False))
    dumper.close()
    return stream.getvalue()


def inline(value: Any) -> str:
    """On one line, with nothing unprintable, so that it is safe as a key, as a value and in a comment."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(name)}: {inline(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    # Inside brackets YAML quotes the most.
    listed = yaml.dump(
        [value],
        Dumper=_Dumper,
        default_flow_style=True,
        width=1 << 30,
        allow_unicode=str(value).isprintable(),
    )
    return listed.rstrip()[1:-1]
