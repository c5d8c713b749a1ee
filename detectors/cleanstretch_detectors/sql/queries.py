"""Reads queries: SELECT, VALUES, set operations and CTEs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sqlglot import exp

from cleanstretch_detectors.sql.conditions import Expressions, Node, Scope, either
from cleanstretch_detectors.sql.constants import bare
from cleanstretch_detectors.sql.facts import Among, Equal, Fact, prove
from cleanstretch_detectors.sql.rows import Columns, Ref, Rows, named
from cleanstretch_detectors.sql.sources import Context, Sources

_READ_APART = {
    "with_",
    "from_",
    "joins",
    "where",
    "having",
    "qualify",
    "expressions",
    "into",
    "locks",
    "hint",
}
_RECURSIVE_UNASKED = ("tsql", "fabric", "oracle", "sqlite", "snowflake")
_GROUPING_SETS = exp.Rollup | exp.Cube | exp.GroupingSets


class Queries:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.prover = context.prover
        self.sources = Sources(context)

    def with_ctes(self, node: Node, scope: Scope) -> Scope:
        """A CTE is read anew at each use, since each use has its own filters. One that writes always runs."""
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else []:
            name = self.context.identifier(cte.args["alias"].this)
            recursive = clause is not None and bool(clause.args.get("recursive"))
            read = partial(self._cte, cte, name, scope, recursive)
            if isinstance(cte.this, exp.DML):
                read()
            scope = Scope(scope.rows, scope.outer, {**scope.ctes, name: read})
            self.prover.effort.spend(len(scope.ctes))
        return scope

    def _cte(self, cte: exp.CTE, name: str, scope: Scope, recursive: bool) -> Rows:
        body = cte.this.unnest() if recursive else cte.this
        if isinstance(body, exp.Union) and (recursive or self.context.dialect in _RECURSIVE_UNASKED):
            tables = body.expression.find_all(exp.Table)
            if any(not table.db and self.context.identifier(table.this) == name for table in tables):
                return self._recursive(cte, body, name, self.with_ctes(body, scope))
        return self.sources.aliased(self.context.query(cte.this, scope), cte)

    def _recursive(self, cte: exp.CTE, body: exp.Union, name: str, scope: Scope) -> Rows:
        """By induction: assume what holds for the first round, and keep what a further round preserves."""
        start, effort = self.prover.fresh(), self.prover.effort
        first = self.sources.aliased(self.context.query(body.this, scope), cte)
        kept = [prove(ref.term, first.facts, effort) for _, ref in first.columns]

        def earlier() -> Rows:
            columns = [(column, self.prover.unknown()) for column, _ in first.columns]
            pairs = zip(columns, kept, strict=True)
            return Rows(
                [Among(ref.term, pin) for (_, ref), pins in pairs for pin in pins], [], columns, first.open
            )

        inner = Scope(scope.rows, scope.outer, {**scope.ctes, name: earlier})
        while True:
            step = self.context.query(body.expression, inner)
            shown = [prove(ref.term, step.facts, effort) for _, ref in step.columns]
            aligned = _line_up(first, step)
            preserved = [pins & shown[index] if aligned else frozenset() for index, pins in enumerate(kept)]
            if preserved == kept:
                break
            kept = preserved
        result = earlier()
        for rows in (first, step):
            self.prover.mix(rows, start, [], "the recursion")
            result.needs += rows.needs
        return result

    def read(self, node: Node, scope: Scope) -> Rows:
        start = self.prover.fresh()
        scope = self.with_ctes(node, scope)
        if isinstance(node, exp.Select):
            rows = self._select(node, scope, start)
        else:
            if isinstance(node, exp.SetOperation):
                rows = self._set_operation(node, scope)
            elif isinstance(node, exp.Values):
                rows = self._union([self._values(row, scope) for row in node.expressions])
            elif isinstance(node, exp.Subquery):
                rows = self.context.query(node.this, scope)
            else:
                return self.sources.item(node, scope)
            for clause in filter(None, map(node.args.get, ("order", "limit", "offset", "where"))):
                Expressions(self.context, scope.inner(rows), rows).scan(clause)
        limit = node.args.get("limit")
        if (limit and limit.text("expression").upper() != "ALL") or node.args.get("offset"):
            self.prover.mix(rows, start, [], "LIMIT")
        return rows

    def _values(self, row: Node, scope: Scope) -> Rows:
        rows = Rows()
        expressions = Expressions(self.context, scope, rows)
        items = row.expressions if isinstance(row, exp.Tuple) else [row]
        rows.columns = [(f"column{n}", expressions.value(item)) for n, item in enumerate(items, 1)]
        return rows

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Rows:
        arms, first = [node.expression], node.this
        while type(node) is type(first) is exp.Union and not any(
            map(first.args.get, ("limit", "with_", "by_name"))
        ):
            arms.append(first.expression)
            first = first.this
        left, *others = (self.context.query(arm, scope) for arm in [first, *reversed(arms)])
        if node.args.get("by_name"):
            self.context.doubt = "combines queries BY NAME"
        if isinstance(node, exp.Union):
            return self._union([left, *others])
        (right,) = others
        # sqlglot groups `a UNION b INTERSECT c` from the left, but most databases do INTERSECT first.
        if isinstance(node, exp.Intersect) and isinstance(first, exp.Union | exp.Except):
            self.prover.settle(left)
            self.prover.settle(right)
            return Rows(columns=[(name, self.prover.unknown()) for name, _ in left.columns], open=left.open)
        if _line_up(left, right):
            right.facts += _equalities(left.columns, right.columns)
        left.absorb(right.optional(self.prover.fresh()) if isinstance(node, exp.Except) else right)
        return left

    def _union(self, arms: list[Rows]) -> Rows:
        first = arms[0]
        rows = Rows(columns=[(name, self.prover.unknown()) for name, _ in first.columns], open=first.open)
        for arm in arms:
            if _line_up(first, arm):
                arm.facts += _equalities(rows.columns, arm.columns)
            rows.needs += [replace(need, facts=(*need.facts, *arm.facts)) for need in arm.needs]
        rows.facts = either([arm.facts for arm in arms])
        return rows

    def _select(self, node: exp.Select, scope: Scope, start: int) -> Rows:
        source = node.args.get("from_")
        rows = self.sources.item(source.this, scope) if source else Rows()
        rows = self.sources.joined(rows, node.args.get("joins") or [], scope)
        expressions = Expressions(self.context, scope.inner(rows), rows)
        if node.args.get("connect") or node.args.get("match"):
            self.prover.mix(rows, start, [], "CONNECT BY or MATCH_RECOGNIZE")
        if self.context.dialect == "clickhouse" and _hides_a_column(node, rows):
            self.context.doubt = "gives a tenant column's name to something else"
        expressions.require(node.args.get("where"))
        result = self.project(node.expressions, expressions)
        for clause in node.iter_expressions():
            if clause.arg_key == "prewhere":
                expressions.require(clause.this)
            elif clause.arg_key not in _READ_APART:
                expressions.scan(clause)

        def keys(items: list[Node]) -> list[Ref]:
            return [ref for item in items if (ref := _key(item, expressions.scope, result, self.context))]

        # HAVING's subqueries may sit inside an aggregate, so they are read before the grouping.
        having = Rows()
        Expressions(self.context, expressions.scope, having).require(node.args.get("having"))
        group, computed = node.args.get("group"), list(_own_calls(node))
        if group or node.args.get("having") or any(not isinstance(call, exp.Window) for call in computed):
            rows.needs += [replace(need, facts=(*need.facts, *having.facts)) for need in having.needs]
            plain, partial_keys = _grouping(group, node)
            self.prover.mix(rows, start, keys(plain), "an aggregate")
            if partial_keys or not plain:
                rows.facts = []  # such a group can give a row for no input, or for several tenants
        rows.facts += having.facts
        for window in computed:
            if isinstance(window, exp.Window):
                self.prover.mix(rows, start, keys(_partition(window, node)), "a window function")
        if self.context.dialect == "oracle" and any(
            c.name.upper() == "ROWNUM" for c in node.find_all(exp.Column)
        ):
            self.prover.mix(rows, start, [], "ROWNUM")
        if qualify := node.args.get("qualify"):
            expressions.require(qualify.this)
        if (distinct := node.args.get("distinct")) and (on := distinct.args.get("on")):
            self.prover.mix(rows, start, keys(on.expressions or [on]), "DISTINCT ON")
        result.absorb(rows)
        return result

    def project(self, items: list[Node], expressions: Expressions) -> Rows:
        result, rows = Rows(), expressions.scope.rows
        for item in items:
            star = item.this if isinstance(item, exp.Column) else item
            if not isinstance(star, exp.Star):
                result.columns.append((item.output_name.lower(), expressions.value(item)))
                continue
            expressions.scan(star)
            table = self.context.identifier(item.args.get("table"))
            whole = next((r for r in rows.relations if r.name == table), None) if table else rows
            if whole is None or any(star.args.values()):  # EXCEPT, REPLACE or RENAME
                result.open = True
            else:
                result.columns += whole.columns
                result.open |= whole.open
        self.prover.effort.spend(len(result.columns))
        return result


def _line_up(one: Rows, other: Rows) -> bool:
    """Whether the known columns match by position. Two `*` are taken to, when they name the same ones."""
    if one.open or other.open:
        return one.open == other.open and [c for c, _ in one.columns] == [c for c, _ in other.columns]
    return len(one.columns) == len(other.columns)


def _hides_a_column(select: exp.Select, rows: Rows) -> bool:
    """In ClickHouse, WHERE sees an alias before a column of the same name."""
    return any(
        named(alias.alias.lower(), rows.columns) and alias.this.name.lower() != alias.alias.lower()
        for alias in select.expressions
        if isinstance(alias, exp.Alias)
    )


def _equalities(one: Columns, other: Columns) -> list[Fact]:
    return [Equal(a.term, b.term) for (_, a), (_, b) in zip(one, other, strict=True)]


def _key(item: Node, scope: Scope, result: Rows, context: Context) -> Ref | None:
    item = bare(item)
    if item.is_int and not result.open and 0 < item.to_py() <= len(result.columns):
        return result.columns[int(item.name) - 1][1]
    if not isinstance(item, exp.Column):
        return None
    name, table = item.name.lower(), context.identifier(item.args.get("table"))
    output, own = (None, None) if table else (named(name, result.columns), named(name, scope.rows.columns))
    if output and own and output.term != own.term:
        return None  # clauses and databases differ on which of the two is meant
    return output or scope.column(table, name)


def _grouping(group: Node | None, select: exp.Select) -> tuple[list[Node], bool]:
    """The keys that every group has, and whether there are others that only some have."""
    if group is None:
        return [], False
    if group.args.get("all") and not group.expressions:
        return [item for item in select.expressions if isinstance(bare(item), exp.Column)], False
    sets = [part for part in group.iter_expressions() if isinstance(part, _GROUPING_SETS)]
    if group.args.get("totals") or any(not part.expressions for part in sets):  # WITH ROLLUP
        return [], True
    plain = [item for item in group.expressions if not isinstance(item, _GROUPING_SETS)]
    return [
        key for item in plain for key in (item.expressions if isinstance(item, exp.Tuple) else [item])
    ], bool(sets)


def _own_calls(select: exp.Select) -> Iterator[Node]:
    """The windows and aggregates of this SELECT, not those of its subqueries."""
    for clause in filter(None, [*select.expressions, select.args.get("order"), select.args.get("qualify")]):
        for part in clause.walk(prune=lambda part: isinstance(part, exp.Query | exp.Window)):
            if isinstance(part, exp.Window | exp.AggFunc | exp.Filter | exp.WithinGroup) or (
                isinstance(part, exp.Func)
                and (part.name if isinstance(part, exp.Anonymous) else part.key)
                .lower()
                .endswith(("agg", "every", "total"))
            ):
                yield part


def _partition(window: Node, select: exp.Select) -> list[Node]:
    definitions = {definition.name.lower(): definition for definition in select.args.get("windows") or []}
    while not window.args.get("partition_by") and window.alias.lower() in definitions:
        window = definitions.pop(window.alias.lower())
    return list(window.args.get("partition_by") or [])
