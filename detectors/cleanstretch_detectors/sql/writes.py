"""Reads INSERT, UPDATE, DELETE and MERGE: the rows that they change, and the tenant that they store."""

from dataclasses import replace

from sqlglot import exp

from cleanstretch_detectors.sql.conditions import Expressions, Node, Scope
from cleanstretch_detectors.sql.facts import Among, Equal, Owns, Term, prove
from cleanstretch_detectors.sql.queries import Queries
from cleanstretch_detectors.sql.reading import Access, Scoping, UnreadableError, Value
from cleanstretch_detectors.sql.rows import Need, Ref, Relation, Rows, named
from cleanstretch_detectors.sql.sources import table_name


def target_of(node: Node) -> Node:
    target = node.this
    if not isinstance(target, Node):
        raise UnreadableError("names no table to write to")
    return target.this if isinstance(target, exp.Schema) else target


class Writes:
    def __init__(self, queries: Queries) -> None:
        self.queries = queries
        self.context = queries.context
        self.sources = queries.sources
        self.prover = queries.prover

    def read(self, node: Node, scope: Scope) -> Rows:
        """Gives what RETURNING gives. A write happens whatever filters that, so no need is left open."""
        scope = self.queries.with_ctes(node, scope)
        if isinstance(node, exp.Merge):
            for when in node.args["whens"].expressions:
                self.prover.settle(self._merge(node, when, scope))
            rows = Rows(open=True)
        else:
            rows = self._insert(node, scope) if isinstance(node, exp.Insert) else self._change(node, scope)
        expressions = Expressions(self.context, scope.inner(rows), rows)
        for clause in filter(None, map(node.args.get, ("order", "limit"))):
            expressions.scan(clause)
        returning = node.args.get("returning")
        result = self.queries.project(returning.expressions if returning else [], expressions)
        self.prover.settle(rows)
        result.absorb(rows)
        return result

    def _change(self, node: Node, scope: Scope) -> Rows:
        target, source = node.this, node.args.get("from_")
        others = [source.this] if source else list(node.args.get("using") or [])
        listed = [t for other in others for t in other.find_all(exp.Table) if not t.find_ancestor(exp.Select)]
        # T-SQL and MySQL name the target again among the sources.
        again = next((t for t in listed if t.alias_or_name.lower() == target.alias_or_name.lower()), None)
        if again is not None:
            target, rows = again, Rows()
        elif self.context.dialect == "tsql" and self.context.identifier(target.this) in scope.ctes:
            self.context.doubt = "writes through a CTE"
            rows = self.sources.item(target, scope)
        else:
            rows = self.sources.table(target, "updates" if isinstance(node, exp.Update) else "deletes from")
            rows = self.sources.joined(rows, target.args.get("joins") or [], scope)
        for other in others:
            rows = self.sources.join(rows, self.sources.item(other, scope, rows), "", None, [], scope)
        expressions = Expressions(self.context, scope.inner(rows), rows)
        expressions.require(node.args.get("where"))
        self._assign(node.expressions, target, expressions)
        return rows

    def _assign(self, assignments: list[Node], target: Node, expressions: Expressions) -> None:
        for assignment in assignments:
            if not isinstance(assignment, exp.EQ):
                self.context.doubt = "has an assignment that cannot be read"
                continue
            left, right = assignment.this.unnest(), assignment.expression
            columns = left.expressions if isinstance(left, exp.Tuple) else [left]
            values = right.expressions if isinstance(right, exp.Tuple) else [right]
            refs = [self._stored(value, expressions) for value in values]
            if len(refs) != len(columns):
                refs = [self._unread("a column of a subquery", expressions.rows) for _ in columns]
            for column, ref in zip(columns, refs, strict=True):
                joined = (join.this for join in target.args.get("joins") or [])
                table = next((t for t in joined if t.alias_or_name == column.text("table")), target)
                scoping = self.sources.scoping(table)
                if scoping and column.name.lower() == (scoping.key or scoping.link):
                    self._store(f"moves rows of {table_name(table)}", scoping, ref, expressions.rows)

    def _stored(self, value: Node, expressions: Expressions) -> Ref:
        if isinstance(value, exp.Column) and value.name.upper() == "DEFAULT":
            return self._unread("the column's default", expressions.rows)
        if isinstance(value, exp.Anonymous) and value.name.upper() == "VALUES" and value.expressions:
            return (
                expressions.scope.column("\0new", value.expressions[0].name.lower()) or self.prover.unknown()
            )
        return expressions.value(value)

    def _unread(self, what: str, rows: Rows) -> Ref:
        ref = self.prover.unknown()
        rows.facts.append(Among(ref.term, frozenset([Value("unread", what)])))
        return ref

    def _store(self, action: str, scoping: Scoping, ref: Ref | None, rows: Rows) -> None:
        column = scoping.key or scoping.link
        if ref is None:
            self.prover.accesses[Access(action, frozenset(), f"it does not set {column}")] = None
            return
        need = Need(action, ref.term, f"the {column} that it stores could be any tenant's")
        if scoping.link:
            tenant = self.prover.unknown().term
            owns = Owns(scoping.parent, ref.term, tenant)
            link = Term(tenant.source, column)
            need = replace(need, term=tenant, link=link, facts=(owns, Equal(link, ref.term)))
        rows.needs.append(need)

    def _add(self, table: Node, names: list[str], rows: Rows) -> None:
        """New rows. Afterwards `rows.columns` has the table's names for them."""
        scoping, action = self.sources.scoping(table), f"inserts into {table_name(table)}"
        column = scoping.key or scoping.link if scoping else ""
        if names and not rows.open:
            rows.columns = [(name, ref) for name, (_, ref) in zip(names, rows.columns, strict=False)]
        elif names:
            rows.columns = [(name, self._unread("a column of `*`", rows)) for name in names]
        elif rows.columns and not rows.open and scoping and scoping.position:
            rows.columns = [(column, ref) for _, ref in rows.columns[scoping.position - 1 : scoping.position]]
        elif rows.open and not named(column, rows.columns):
            rows.columns = [(column, self._unread("a column of `*`", rows))]
        elif rows.columns and not rows.open:
            rows.columns = [(column, self._one_of_the_values(rows))]
        if scoping:
            self._store(action, scoping, named(column, rows.columns), rows)

    def _one_of_the_values(self, rows: Rows) -> Ref:
        ref = self.prover.unknown()
        pins = [prove(value.term, rows.facts, self.prover.effort) for _, value in rows.columns]
        values = [value for found in pins if found for value in min(found, key=lambda p: (len(p), sorted(p)))]
        if not all(pins):
            values.append(Value("unread", ""))
        rows.facts.append(Among(ref.term, frozenset([Value("unplaced", ""), *values])))
        return ref

    def _insert(self, node: exp.Insert, scope: Scope) -> Rows:
        table = target_of(node)
        alias = table.args.get("alias")
        listed = (
            node.this.expressions if isinstance(node.this, exp.Schema) else alias.columns if alias else []
        )
        source = node.expression or node.args.get("source")
        rows = self.context.query(source, scope) if source else Rows()
        self._add(table, [column.name.lower() for column in listed], rows)
        if node.args.get("overwrite"):
            self.prover.settle(self.sources.table(table, "overwrites"))
        conflict = node.args.get("conflict")
        if str(node.args.get("alternative")).upper() == "REPLACE" or (conflict and conflict.expressions):
            self._upsert(table, conflict or exp.OnConflict(), rows, scope)
        label = self.context.identifier(alias.this if alias and alias.this else table.this)
        rows.relations, rows.open = [Relation(label, self.prover.fresh(), rows.columns, True)], True
        return rows

    def _upsert(self, table: Node, conflict: Node, new: Rows, scope: Scope) -> None:
        """The row that is in the way is the same tenant's only if the conflict's key or a filter says so."""
        rows = self.sources.table(table, "updates, on conflict,")
        old, proposed = rows.relations[0], Relation("\0new", self.prover.fresh(), new.columns, True)
        values = conflict.parent.expression if conflict.parent else None
        labels = [
            "excluded",
            "EXCLUDED",
            *([values.alias] if isinstance(values, exp.Values) and values.alias else []),
        ]
        rows.relations += [proposed, *(replace(proposed, name=label) for label in labels)]
        rows.facts += new.facts
        keys = [
            key.this if isinstance(key, exp.Ordered) else key
            for key in conflict.args.get("conflict_keys") or []
        ]
        for name in (key.name.lower() for key in keys if isinstance(key, exp.Column | exp.Identifier)):
            rows.facts.append(Equal(old.column(name).term, proposed.column(name).term))
        if not keys:
            unknown_key = frozenset([Value("unread", "that of whichever row has the same unique key")])
            rows.facts += [Among(need.term, unknown_key) for need in rows.needs]
        rows.needs = [replace(need, flaw="the conflict's key leaves out the tenant") for need in rows.needs]
        expressions = Expressions(self.context, scope.inner(rows), rows)
        expressions.require(conflict.args.get("where"))
        self._assign(conflict.expressions, table, expressions)
        self.prover.settle(rows)

    def _merge(self, node: exp.Merge, when: Node, scope: Scope) -> Rows:
        """Each WHEN is a write over its own kind of join."""
        action = when.args["then"]
        if action.name.upper().endswith("NOTHING"):
            return Rows()
        target, source = (
            self.sources.table(node.this, "merges into"),
            self.sources.item(node.args["using"], scope),
        )
        side = "" if when.args.get("matched") else "LEFT" if when.args.get("source") else "RIGHT"
        using = [column.name.lower() for column in node.args.get("using_cond") or []]
        visible = Rows(columns=source.columns, open=source.open, relations=source.relations)
        rows = self.sources.join(target, source, side, node.args.get("on") or None, using, scope)
        expressions = Expressions(self.context, scope.inner(visible if side == "RIGHT" else rows), rows)
        expressions.require(when.args.get("condition"))
        if isinstance(action, exp.Update):
            self._assign(action.expressions, node.this, expressions)
        elif isinstance(action, exp.Insert):
            values = action.expression.expressions if action.expression else []
            rows.columns = [("", self._stored(value, expressions)) for value in values] or visible.columns
            rows.open = not values
            names = action.this.expressions if isinstance(action.this, exp.Tuple) else []
            self._add(node.this, [column.name.lower() for column in names], rows)
        return rows
