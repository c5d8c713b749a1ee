"""Python reprs as JSON values, since many frameworks record `str(result)`. Nothing is evaluated."""

import ast
import re
import warnings
from typing import Any

import msgspec

from cleanstretch.model.limits import PAYLOAD_CHARACTERS
from cleanstretch_detectors.values import MISSING

REPR_START = re.compile(r"[\[{]|[A-Z]\w{0,80}+\(\w{1,80}+=")

_FILE_NAME = "<trace value>"
warnings.filterwarnings("ignore", module=_FILE_NAME)  # the parser warns of odd escapes in the text


def parse_repr(text: str) -> Any:
    """The value that a Python repr spells, or MISSING."""
    if len(text) > PAYLOAD_CHARACTERS or not text.endswith(("}", "]", ")")):
        return MISSING
    if '"' not in text and "\\" not in text:
        try:
            return msgspec.json.decode(_respelled(text))
        except (ValueError, RecursionError):
            pass
    try:
        return _value(ast.parse(text, _FILE_NAME, "eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return MISSING


def _respelled(text: str) -> str:
    """Most reprs differ from JSON only in quotes and constants, and this is ten times faster than `ast`."""
    pieces = text.split("'")
    outside = "'".join(pieces[::2]).replace("None", "null").replace("True", "true").replace("False", "false")
    pieces[::2] = outside.split("'")
    return '"'.join(pieces)


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as constant):
            return constant
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=items):
            return {str(_value(key)): _value(item) for key, item in zip(keys, items, strict=True)}
        case ast.Call(func=ast.Name(id="Decimal"), args=[ast.Constant(value=str() as digits)]):
            return float(digits)
        case ast.Call(args=[ast.Constant(value=str() as spelled)], keywords=[]):  # UUID('...')
            return spelled
        case ast.Call(args=[], keywords=[_, *_] as fields):  # a dataclass or a model
            return {str(field.arg): _value(field.value) for field in fields}
        case ast.Call() | ast.Constant() | ast.Set(elts=[ast.Constant(), *_]) | ast.Name(id="nan" | "inf"):
            return ast.unparse(node)
    raise ValueError("not a repr")
