"""Reads expressions: which column a name means, and what follows when a condition holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from sqlglot import exp

from cleanstretch_detectors.sql.constants import bare, is_row, members_of, pin_of, text_of
from cleanstretch_detectors.sql.facts import NEVER, Among, Either, Equal, Fact, Present, Term
from cleanstretch_detectors.sql.parsing import parameter, quoted
from cleanstretch_detectors.sql.reading import Value
from cleanstretch_detectors.sql.rows import Prover, Ref, Rows, named

Node = exp.Expr
_COMPARISONS = exp.EQ | exp.NEQ | exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Like | exp.ILike


class Reader(Protocol):
    prover: Prover

    def query(self, node: Node, scope: "Scope") -> Rows: ...
    def identifier(self, node: Node | None) -> str: ...
    def inspect(self, node: Node) -> None: ...


@dataclass
class Scope:
    """The names that an expression can see."""

    rows: Rows = field(default_factory=Rows)
    outer: "Scope | None" = None
    ctes: dict[str, Callable[[], Rows]] = field(default_factory=dict)

    def inner(self, rows: Rows) -> "Scope":
        return Scope(rows, self, self.ctes)

    def column(self, table: str, name: str) -> Ref | None:
        relations = self.rows.relations
        if table:
            for relation in relations:
                if relation.name == table:
                    return relation.column(name)
        elif ref := named(name, self.rows.columns):
            return ref
        elif candidates := [relation for relation in relations if relation.open]:
            first = candidates[0]
            return first.column(name) if len(candidates) == 1 else Ref(Term(first.source, f"?{name}"))
        return self.outer.column(table, name) if self.outer else None


def either(branches: list[list[Fact]]) -> list[Fact]:
    if len(branches) == 1:
        return branches[0]
    return [Either(branches)] if all(branches) else []


def present(*refs: Ref) -> list[Fact]:
    return [Present(ref.sides) for ref in refs if ref.sides]


class Expressions:
    """Reads expressions in one scope. The facts and needs of their subqueries go to `rows`."""

    def __init__(self, reader: Reader, scope: Scope, rows: Rows) -> None:
        self.reader = reader
        self.prover = reader.prover
        self.scope = scope
        self.rows = rows
        self._condition: Node | None = None

    def require(self, condition: Node | None) -> None:
        """Keep only the rows for which it is true."""
        if condition is None:
            return
        condition = bare(condition.this if isinstance(condition, exp.Where | exp.Having) else condition)
        for part in condition.flatten() if isinstance(condition, exp.And) else [condition]:
            self._condition = part
            facts = self._when(part, True)
            self.rows.facts += facts
        self._condition = None

    def value(self, node: Node) -> Ref:
        node = bare(node)
        if isinstance(node, exp.Column) and not parameter(node):
            self.reader.inspect(node)
            ref = self.scope.column(self.reader.identifier(node.args.get("table")), node.name.lower())
            if ref and self._condition is not None:
                self.prover.mentions[ref.term] = self._condition
            return ref or self.prover.unknown()
        if isinstance(node, exp.Query):
            return self._scalar(node)
        self.scan(node)
        ref = self.prover.unknown()
        if (pin := pin_of(node)) is not None and pin:
            self.rows.facts.append(Among(ref.term, pin))
        return ref

    def _scalar(self, query: Node) -> Ref:
        start = self.prover.fresh()
        rows = self.reader.query(query, self.scope)
        single = len(rows.columns) == 1 and not rows.open
        if single and not rows.needs and (term := rows.columns[0][1].term).source > start:
            rows.facts.append(Among(term, frozenset([Value("unread", "looked up by a subquery")])))
        self.prover.mix(rows, start, [], "a subquery")
        rows = rows.optional(start)
        self.rows.absorb(rows)
        return rows.columns[0][1] if single else self.prover.unknown()

    def scan(self, node: Node) -> None:
        """Find the subqueries and calls in an expression that proves nothing."""
        for part in node.walk(prune=lambda part: isinstance(part, exp.Query | exp.Exists | exp.In)):
            self.prover.effort.spend(1)
            if isinstance(part, exp.Exists | exp.In):
                self._when(part, True)
            elif isinstance(part, exp.Query) or (isinstance(part, exp.Column) and not parameter(part)):
                self.value(part)
            elif isinstance(part, Node):
                self.reader.inspect(part)

    def _when(self, node: Node, truth: bool) -> list[Fact]:
        """What follows when a condition is true, or when it is false. Null is neither."""
        self.prover.effort.spend(1)
        node = bare(node)
        if node.args.get("negate"):
            truth = not truth
        match node:
            case exp.Not():
                return self._when(node.this, not truth)
            case exp.And() | exp.Or():
                parts = [self._when(part, truth) for part in node.flatten()]
                all_hold = isinstance(node, exp.And) == truth
                return [fact for part in parts for fact in part] if all_hold else either(parts)
            case exp.Boolean():
                return [] if node.this == truth else [NEVER]
            case exp.Null():
                return [NEVER]
            case exp.Is() if isinstance(node.expression, exp.Null):
                return self._is_null(node.this) if truth else present(self.value(node.this))
            case exp.Is() if isinstance(node.expression, exp.Boolean):
                return (self._when if truth else self._unless)(node.this, node.expression.this)
            case exp.EQ() | exp.NEQ() if isinstance(node.expression, exp.Boolean):
                return self._when(node.this, (isinstance(node, exp.EQ) == truth) == node.expression.this)
            case exp.EQ() | exp.NEQ() if isinstance(node, exp.EQ) == truth:
                return self._equal(node.this, node.expression, "ANY" if truth else "ALL")
            case exp.NullSafeEQ() | exp.NullSafeNEQ() if isinstance(node, exp.NullSafeEQ) == truth:
                return self._not_distinct(node.this, node.expression)
            case exp.Is() if truth:
                return self._not_distinct(node.this, node.expression)
            case exp.Escape() if (escape := text_of(node.expression)) and escape not in node.this.text(
                "expression"
            ):
                return self._when(node.this, truth)
            case exp.SimilarTo() if truth and (text_of(node.expression) or "").isalnum():
                return self._equal(node.this, node.expression)
            case exp.Like() | exp.ILike() if truth:
                return self._like(node)
            case exp.RegexpLike() if truth and (word := _whole_word(node)):
                return self._equal(node.this, exp.Literal.string(word))
            case exp.Between() if truth and node.args["low"] == node.args["high"]:
                return self._equal(node.this, node.args["low"])
            case exp.In():
                facts = self._in(node)
                return facts if truth else []
            case exp.Exists() if isinstance(node.this, exp.Query):
                facts = self._matches([], node.this)
                return facts if truth else []
            case exp.Exists():
                for part in node.iter_expressions():
                    self.scan(part)
                return []
            case exp.Case() | exp.If():
                return self._case(node, lambda result: self._when(result, truth))
            case exp.Coalesce():
                return either([self._when(part, truth) for part in (node.this, *node.expressions)])
        if isinstance(node, _COMPARISONS):
            left, right = self.value(node.this), self.value(node.expression)
            if isinstance(node, exp.EQ | exp.NEQ) and node.this == node.expression and text_of(node.this):
                return [NEVER]
            return [] if _quantified(node.expression) else present(left, right)
        self.scan(node)
        return []

    def _unless(self, node: Node, truth: bool) -> list[Fact]:
        """What follows when a condition has the other truth value, or is null."""
        node = bare(node)
        facts = self._when(node, not truth)
        if not isinstance(node, exp.EQ | exp.NEQ):
            return []
        return either([facts, self._is_null(node.this), self._is_null(node.expression)])

    def _case(self, node: Node, outcome: Callable[[Node], list[Fact]]) -> list[Fact]:
        is_case = isinstance(node, exp.Case)
        subject = node.this if is_case else None
        branches = []
        passed: list[Fact] = []
        for arm in node.args["ifs"] if is_case else [node]:
            self.prover.effort.spend(len(passed))
            chosen = self._equal(subject, arm.this) if subject else self._when(arm.this, True)
            branches.append(passed + chosen + outcome(arm.args["true"]))
            if not subject and not arm.this.find(exp.Query, exp.Case):
                passed = passed + self._unless(arm.this, True)
        otherwise = node.args.get("default" if is_case else "false") or exp.Null()
        return either([*branches, passed + outcome(otherwise)])

    def _is_null(self, node: Node) -> list[Fact]:
        node = bare(node)
        if name := parameter(node):
            return [Among(None, frozenset([Value("if_null", name)]))]
        if text_of(node) not in (None, "?"):
            return [NEVER]
        ref = self.value(node)
        # A row with no tenant is no other tenant's. Past an outer join, null means something else.
        return [Among(ref.term, frozenset())] if ref.stored and not ref.sides else []

    def _not_distinct(self, left: Node, right: Node) -> list[Fact]:
        return either([self._equal(left, right), self._is_null(left) + self._is_null(right)])

    def _equal(self, left: Node, right: Node, quantifier: str = "ANY") -> list[Fact]:
        self.prover.effort.spend(1)
        left, right = bare(left), bare(right)
        if found := _quantified(right):
            word, source = found
            if word == quantifier:
                return self._among(left, source)
            if members := members_of(source):
                return [fact for member in members for fact in self._equal(left, member)]
            self.scan(left)
            self.scan(source)
            return []
        if is_row(left) and is_row(right):
            pairs = zip(left.expressions, right.expressions, strict=False)
            return [fact for one, other in pairs for fact in self._equal(one, other)]
        for one, other in ((left, right), (right, left)):
            if isinstance(one, exp.Case | exp.If):
                return self._case(one, partial(self._equal, right=other))
            if isinstance(one, exp.Coalesce):
                nulls: list[Fact] = []
                branches = []
                for part in (one.this, *one.expressions):
                    self.prover.effort.spend(len(nulls))
                    branches.append(nulls + self._equal(part, other))
                    nulls = nulls + self._is_null(part)
                return either(branches)
            if isinstance(one, exp.Lower | exp.Upper | exp.Trim | exp.Collate) and pin_of(one) is None:
                return self._loosely(one.this, other, one)
        if _differ(left, right):
            return [NEVER]
        for one, other in ((left, right), (right, left)):
            if (pin := pin_of(other)) is not None:
                self.scan(other)
                ref = self.value(one)
                return [Among(ref.term, pin), *present(ref)] if pin else [NEVER]
        refs = self.value(left), self.value(right)
        return [Equal(refs[0].term, refs[1].term), *present(*refs)]

    def _loosely(self, column: Node, other: Node, whole: Node) -> list[Fact]:
        """A match that ignores case or spaces: whether it takes in another tenant depends on their ids."""
        self.scan(whole)
        self.scan(other)
        if pin_of(other) is None:
            return []
        values = [Value("unread", f"whatever `{quoted(whole)}` matches")]
        if (text := text_of(other)) and text != "?":
            values.append(Value("near", text.replace("\\", "")))
        return [Among(self.value(column).term, frozenset(values))]

    def _like(self, node: Node) -> list[Fact]:
        pattern = text_of(node.expression)
        if pattern is not None and not set(pattern) & set("%_\\[") and isinstance(node, exp.Like):
            return self._equal(node.this, node.expression)
        if parameter(bare(node.expression)) or (pattern is not None and "%" not in pattern):
            return self._loosely(node.this, node.expression, node)
        self.scan(node.expression)
        ref = self.value(node.this)
        return [] if pattern is None else present(ref)

    def _in(self, node: exp.In) -> list[Fact]:
        if source := node.args.get("query") or node.args.get("field"):
            return self._among(node.this, source)
        if unnest := node.args.get("unnest"):
            return self._among(node.this, unnest.expressions[0])
        if len(node.expressions) == 1 and isinstance(node.expressions[0], exp.Values):
            return self._among(node.this, node.expressions[0])
        return self._one_of(node.this, node.expressions)

    def _among(self, left: Node, source: Node) -> list[Fact]:
        source, left = bare(source), bare(left)
        if isinstance(source, exp.Query | exp.Values):
            return self._matches(left.expressions if is_row(left) else [left], source)
        members = members_of(source)
        if members is None and not parameter(source):
            self.scan(source)
            ref, pin = self.value(left), pin_of(source)
            return [Among(ref.term, pin)] if pin else []
        return self._one_of(left, [source] if members is None else members)

    def _one_of(self, left: Node, members: list[Node]) -> list[Fact]:
        pins = [pin_of(member) for member in members]
        if None in pins or not isinstance(bare(left), exp.Column) or parameter(bare(left)):
            return either([self._equal(left, member) for member in members])
        for member in members:
            self.scan(member)
        values = [value for pin in pins for value in pin or ()]
        lists = frozenset(Value("parameters", v.text) if v.kind == "parameter" else v for v in values)
        ref = self.value(left)
        return [Among(ref.term, lists), *present(ref)]

    def _matches(self, operands: list[Node], query: Node) -> list[Fact]:
        """EXISTS and IN. Only the subquery's rows that equal the operands can change the answer."""
        refs = [self.value(operand) for operand in operands]
        rows = self.reader.query(query, self.scope)
        if not rows.open:
            rows.facts += [Equal(a.term, b.term) for a, (_, b) in zip(refs, rows.columns, strict=False)]
        side = self.prover.fresh()
        self.rows.absorb(rows.optional(side))
        return [Present(frozenset([side])), *present(*refs)]


def _quantified(node: Node) -> tuple[str, Node] | None:
    """ANY or ALL, and what it ranges over."""
    if isinstance(node, exp.Any | exp.All):
        return node.key.upper(), node.this
    if (
        isinstance(node, exp.Anonymous)
        and node.name.upper() in ("ALL", "SOME")
        and len(node.expressions) == 1
    ):
        return node.name.upper().replace("SOME", "ANY"), node.expressions[0]
    return None


def _whole_word(match: Node) -> str:
    """The one text that a pattern such as `^acme$` allows."""
    pattern = text_of(match.expression) or ""
    exact = pattern[:1] + pattern[-1:] == "^$" and pattern[1:-1].isalnum() and not match.args.get("flag")
    return pattern[1:-1] if exact else ""


def _differ(left: Node, right: Node) -> bool:
    """Only plain integers are certain to: databases compare strings by their own rules."""
    return left.is_int and right.is_int and left.to_py() != right.to_py()
