"""Reads a FROM clause: tables, derived tables and every kind of join."""

from collections import Counter
from typing import Protocol

from sqlglot import exp

from cleanstretch_detectors.sql.catalog import is_catalog
from cleanstretch_detectors.sql.conditions import Expressions, Node, Reader, Scope, present
from cleanstretch_detectors.sql.facts import Either, Equal, Fact, Given, Owns, Present, Term
from cleanstretch_detectors.sql.reading import Layout, Scoping
from cleanstretch_detectors.sql.rows import Columns, Need, Ref, Relation, Rows, named


class Context(Reader, Protocol):
    layout: Layout
    dialect: str
    temporary: set[str]
    doubt: str


def table_name(table: Node) -> str:
    return ".".join(filter(None, (table.text("db"), table.name)))


class Sources:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.prover = context.prover

    def scoping(self, table: Node) -> Scoping | None:
        schema, name = table.text("db").lower(), table.name.lower()
        if is_catalog(schema, name) or (
            not schema and self.context.identifier(table.this) in self.context.temporary
        ):
            return None
        return self.context.layout.scoping(schema, name)

    def table(self, table: Node, verb: str = "reads") -> Rows:
        """A stored table, whatever CTE has its name."""
        source = self.prover.fresh()
        rows = Rows(open=True)
        if scoping := self.scoping(table):
            tenant, action = Term(source, scoping.key), f"{verb} {table_name(table)}"
            if scoping.key:
                rows.columns.append((scoping.key, Ref(tenant, stored=True)))
                rows.needs.append(Need(action, tenant, f"nothing filters its {scoping.key}"))
            else:
                flaw = f"its {scoping.link} is not joined to a filtered {scoping.parent}"
                rows.needs.append(Need(action, tenant, flaw, link=Term(source, scoping.link)))
            ids = {(scoping.link, scoping.parent)} if scoping.link else set()
            for _, child in self.context.layout.tables:
                parent, _, column = child.parent.rpartition(".")
                if parent in (table.name.lower(), table_name(table).lower()):
                    ids.add((column, child.parent))
            rows.facts += [Owns(domain, Term(source, column), tenant) for column, domain in sorted(ids)]
            rows.columns += [(c, Ref(Term(source, c))) for c in sorted({c for c, _ in ids} - {scoping.key})]
        return self.aliased(rows, table, table.this, source)

    def aliased(self, rows: Rows, node: Node, name: Node | None = None, source: int | None = None) -> Rows:
        """The rows as one relation, under the node's alias and column names."""
        alias = node.args.get("alias")
        columns = rows.columns
        if isinstance(alias, exp.TableAlias) and alias.columns:
            names = [column.name.lower() for column in alias.columns]
            if rows.open:
                columns, source = [(name, self.prover.unknown()) for name in names], None
            else:
                columns = [(n, ref) for n, (_, ref) in zip(names, columns, strict=False)] + columns[
                    len(names) :
                ]
        uses = Counter(column for column, _ in columns)
        columns = [(c, ref if uses[c] == 1 or not c else self.prover.unknown()) for c, ref in columns]
        label = self.context.identifier((alias.this if isinstance(alias, exp.TableAlias) else alias) or name)
        relation = Relation(label, self.prover.fresh() if source is None else source, columns, rows.open)
        return Rows(rows.facts, rows.needs, columns, rows.open, [relation])

    def item(self, node: Node, scope: Scope, left: Rows | None = None) -> Rows:
        """One item and the joins that hang on it. A lateral item can see `left`."""
        start = self.prover.fresh()
        beside = scope.inner(left or Rows())
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            cte = None if node.db else scope.ctes.get(self.context.identifier(node.this))
            rows = self.aliased(cte(), node, node.this) if cte else self.table(node)
        elif isinstance(node, exp.Subquery) and _is_group(node):
            rows = self.item(node.this, scope, left)
            rows = self.aliased(rows, node) if node.alias else rows
        elif isinstance(node, exp.Subquery):
            rows = self.aliased(self.context.query(node.this, scope), node)
        elif isinstance(node, exp.Values):
            rows = self.aliased(self.context.query(node, scope), node)
        elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Query):
            rows = self.aliased(self.context.query(node.this, beside), node if node.alias else node.this)
        else:
            rows = self._function(node, beside)
        if node.args.get("pivots"):
            self.prover.mix(rows, start, [], "PIVOT")
            self.context.doubt = "uses PIVOT"
        return self.joined(rows, node.args.get("joins") or [], scope)

    def _function(self, node: Node, scope: Scope) -> Rows:
        rows = Rows(open=True)
        call = node.this if isinstance(node, exp.Table | exp.Lateral) else node
        if not isinstance(
            call, exp.Unnest | exp.Explode | exp.GenerateSeries | exp.Anonymous | exp.JSONTable
        ):
            self.context.doubt = "reads from something other than a table"
        for part in node.iter_expressions():
            if part.arg_key not in ("joins", "alias"):
                Expressions(self.context, scope, rows).scan(part)
        return self.aliased(rows, node)

    def joined(self, left: Rows, joins: list[exp.Join], scope: Scope) -> Rows:
        for join in joins:
            right = self.item(join.this, scope, left)
            side = join.side
            if join.method not in ("", "NATURAL"):
                self.context.doubt = f"uses {join.method} JOIN"
            if join.kind == "ANTI" or (isinstance(join.this, exp.Lateral) and _is_outer_apply(join.this)):
                side = side or "LEFT"
            using = [column.name.lower() for column in join.args.get("using") or []]
            if join.method == "NATURAL":
                using = [name for name, _ in left.columns if name and named(name, right.columns)]
            left = self.join(left, right, side, join.args.get("on"), using, scope)
        return left

    def join(
        self, left: Rows, right: Rows, side: str, on: Node | None, using: list[str], scope: Scope
    ) -> Rows:
        self.prover.effort.spend(len(left.facts) + len(left.relations) + len(left.needs))
        match = Rows()
        Expressions(self.context, scope.inner(_beside(left, right)), match).require(on)
        for name in using:
            one, other = self._column(left, name), self._column(right, name)
            match.facts += [Equal(one.term, other.term), *present(one, other)]

        near, far = self.prover.fresh(), self.prover.fresh()
        if side == "FULL":
            left, right = left.optional(near), right.optional(far)
            sides = [frozenset([near]), frozenset([far])]
            left.facts += [Given(sides[0] | sides[1], [Present(frozenset([both := self.prover.fresh()]))])]
            left.facts.append(Either([[Present(one_side)] for one_side in sides]))
            match.facts.append(Present(sides[0] | sides[1]))
            left.absorb(match.optional(both))
        elif side == "RIGHT":
            left.absorb(match)
            left = left.optional(near)
        else:
            right.absorb(match)
            right = right.optional(far) if side == "LEFT" else right

        rows = _beside(left, right)
        rows.absorb(left)
        rows.absorb(right)
        merged: Columns = []
        for name in using:
            ref = self._column(right if side == "RIGHT" else left, name)
            if side == "FULL":
                ref = self.prover.unknown()
                for number, half in ((near, left), (far, right)):
                    column = self._column(half, name)
                    same: list[Fact] = [Equal(ref.term, column.term)]
                    rows.facts.append(Given(column.sides | {number}, same))
            merged.append((name, ref))
        rows.columns = merged + [column for column in rows.columns if column[0] not in using]
        return rows

    def _column(self, rows: Rows, name: str) -> Ref:
        return Scope(rows).column("", name) or self.prover.unknown()


def _beside(left: Rows, right: Rows) -> Rows:
    return Rows(
        [], [], left.columns + right.columns, left.open or right.open, left.relations + right.relations
    )


def _is_group(node: exp.Subquery) -> bool:
    """Parentheses around tables and joins, not around a query."""
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_group(inner)
    return isinstance(inner, exp.Table)


def _is_outer_apply(node: exp.Lateral) -> bool:
    return node.args.get("cross_apply") is False
