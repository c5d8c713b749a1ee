"""Reads the values that are written out in a statement."""

from sqlglot import exp

from cleanstretch_detectors.sql.parsing import parameter, quoted
from cleanstretch_detectors.sql.reading import Pin, Value

_Type = exp.DataType.Type
_LOSSLESS = {_Type.TEXT, _Type.VARCHAR, _Type.NVARCHAR, _Type.UUID, _Type.INT, _Type.BIGINT, _Type.ARRAY}
_LONGEST_ID = 50
_TEXTS = exp.Literal | exp.National | exp.RawString | exp.ByteString


def bare(node: exp.Expr) -> exp.Expr:
    """Without the parentheses, alias and casts that leave an id as it is."""
    while isinstance(node, exp.Paren | exp.Alias) or (
        isinstance(node, exp.Cast)
        and node.to.this in _LOSSLESS
        and (not node.to.find(exp.DataTypeParam) or _fits(node))
    ):
        node = node.this
    return node


def _fits(cast: exp.Cast) -> bool:
    size = cast.to.expressions[0].name
    needed = len(cast.this.name) if isinstance(cast.this, exp.Literal) else _LONGEST_ID
    return size.isdecimal() and needed <= int(size)


def is_row(node: exp.Expr) -> bool:
    return isinstance(node, exp.Tuple) or (isinstance(node, exp.Anonymous) and node.name.upper() == "ROW")


def text_of(node: exp.Expr) -> str | None:
    node = bare(node)
    if isinstance(node, _TEXTS):
        return node.name.removesuffix(".0") if node.is_number else node.name
    if isinstance(node, exp.Neg) and node.this.is_number:
        return f"-{node.this.name}"
    if isinstance(node, exp.Lower | exp.Upper) and (text := text_of(node.this)) is not None:
        return text.lower() if isinstance(node, exp.Lower) else text.upper()
    if isinstance(node, exp.DPipe | exp.Concat):
        parts = [text_of(part) for part in node.iter_expressions()]
        return None if None in parts else "".join(filter(None, parts))
    return None


def pin_of(node: exp.Expr) -> Pin | None:
    """What an expression is, if no row decides it. Null is the empty pin, since nothing equals it."""
    node = bare(node)
    if isinstance(node, exp.Null):
        return frozenset()
    if name := parameter(node):
        return frozenset([Value("parameter", name)])
    if (text := text_of(node)) is not None:
        # Some instrumentations hide a string as '?'.
        return frozenset([Value("unread", "a hidden value") if text == "?" else Value("literal", text)])
    for part in node.walk():
        if isinstance(part, exp.Query | exp.Star | exp.Window | exp.AggFunc | exp.Rand) or (
            isinstance(part, exp.Column) and not parameter(part)
        ):
            return None
    return frozenset([Value("unread", f"`{quoted(node)}`")])


def members_of(node: exp.Expr) -> list[exp.Expr] | None:
    """The items of `ARRAY['a', 'b']` or of `'{a,b}'`."""
    node = bare(node)
    if isinstance(node, exp.Array) and not node.find(exp.Query):
        return list(node.expressions)
    if node.is_string and node.name.startswith("{") and node.name.endswith("}"):
        return [exp.Literal.string(item.strip().strip('"')) for item in node.name[1:-1].split(",")]
    return None
