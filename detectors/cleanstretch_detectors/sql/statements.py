"""Reads a whole text, statement by statement."""

from fnmatch import fnmatchcase

from sqlglot import exp
from sqlglot.errors import SqlglotError

from cleanstretch_detectors.sql.catalog import is_built_in
from cleanstretch_detectors.sql.conditions import Expressions, Node, Scope
from cleanstretch_detectors.sql.parsing import Script
from cleanstretch_detectors.sql.queries import Queries
from cleanstretch_detectors.sql.reading import Access, Layout, Reading, UnreadableError
from cleanstretch_detectors.sql.rows import Prover, Rows
from cleanstretch_detectors.sql.shapes import STAND_IN
from cleanstretch_detectors.sql.sources import table_name
from cleanstretch_detectors.sql.writes import Writes, target_of

_CHANGES = exp.Insert | exp.Update | exp.Delete | exp.Merge
_WRITING_VERBS = {"INSERT", "UPDATE", "DELETE", "MERGE", "UPSERT", "TRUNCATE", "CREATE", "ALTER", "DROP"}
_WRITING_VERBS |= {"RENAME", "GRANT", "REVOKE", "COMMENT", "REFRESH"}


def analyse(text: str, dialect: str, layout: Layout) -> Reading:
    return _reading(text, _Analysis(dialect, layout))


def analyse_shape(shape: str, dialect: str, layout: Layout) -> Reading | None:
    """The reading of every text with this shape. None if it could depend on the values that were lifted."""
    analysis = _Analysis(dialect, layout)
    reading, effort = _reading(shape, analysis), analysis.prover.effort
    shown = repr((reading, effort.weighed))
    # A quotation that was cut short may have lost a stand-in.
    depends = STAND_IN in shown or "…" in shown or reading.unread or not effort.is_light
    return None if depends else reading


def _reading(text: str, analysis: "_Analysis") -> Reading:
    script, dialect = analysis.script, analysis.dialect
    try:
        for verb, tokens, source in script.statements(text):
            if not tokens:
                analysis.temporary.clear()
                continue
            writes = len(analysis.writes)
            try:
                analysis.statement(script.parse(tokens, source))
            except Exception as error:
                analysis.unread = _cause(error, dialect)
                if verb in _WRITING_VERBS and len(analysis.writes) == writes:
                    analysis.writes.append(verb)
    except Exception as error:
        analysis.unread = _cause(error, dialect)
    # Beside named or numbered parameters, `?` is a literal that was hidden, and no value belongs to it.
    anonymous = 0 if script.numbered else script.anonymous
    writes_once = tuple(dict.fromkeys(analysis.writes))
    return Reading(tuple(analysis.prover.accesses), writes_once, analysis.unread, analysis.doubt, anonymous)


def _cause(error: Exception, dialect: str) -> str:
    """sqlglot accepts much that is not SQL and fails in many ways, so any error means "unknown"."""
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, RecursionError):
        return "nests too deeply"
    if isinstance(error, SqlglotError):
        return f"does not parse as {dialect or 'standard SQL'}"
    return "has a form that cannot be read"


class _Analysis:
    def __init__(self, dialect: str, layout: Layout) -> None:
        self.script = Script(dialect)
        self.layout = layout
        self.dialect = dialect
        self.prover = Prover()
        self.temporary: set[str] = set()
        """Temporary tables that this text filled itself, from queries that were checked."""
        self.writes: list[str] = []
        self.unread = ""
        self.doubt = ""
        self._queries = Queries(self)

    def identifier(self, node: Node | None) -> str:
        if not isinstance(node, exp.Identifier):
            return ""
        copy = exp.Identifier(this=node.name, quoted=node.quoted)
        prefix = "#" if node.args.get("temporary") else ""
        return prefix + self.script.dialect.normalize_identifier(copy).name

    def inspect(self, node: Node) -> None:
        if isinstance(node, exp.Anonymous):
            name, parent = node.name.lower(), node.parent
            if isinstance(parent, exp.Dot) and node.arg_key == "expression":
                name = f"{parent.this.name.lower()}.{name}"
            elif isinstance(parent, exp.Table):
                name = ".".join(filter(None, (parent.db.lower(), name)))
            if name == "setval":
                self.writes.append("setval")
            if not is_built_in(name) and not any(fnmatchcase(name, glob) for glob in self.layout.functions):
                self.doubt = (
                    f"calls {name[:60]}(), which could read any table and is not in `trusted_functions`"
                )
        elif isinstance(node, exp.Table | _CHANGES):
            self.doubt = "uses a table in a place that cannot be read"
        elif node.args.get("join_mark"):
            self.doubt = "uses (+) for an outer join"

    def query(self, node: Node, scope: Scope) -> Rows:
        self.prover.effort.spend(40)
        if isinstance(node, _CHANGES):
            self._write(node.key.upper(), target_of(node))
            return Writes(self._queries).read(node, scope)
        return self._queries.read(node, scope)

    def _write(self, verb: str, table: Node) -> None:
        if table.text("db") or self.identifier(table.this) not in self.temporary:
            self.writes.append(f"{verb} on {table_name(table)}")

    def statement(self, node: Node) -> None:
        if isinstance(node, exp.Query | exp.Values | _CHANGES):
            self.prover.settle(self.query(node, Scope()))
            for into in node.find_all(exp.Into):
                if isinstance(into.this, exp.Table) and isinstance(into.this.this, exp.Identifier):
                    self._create(into.this, "SELECT INTO", bool(into.args.get("temporary")))
        elif isinstance(node, exp.Create) and node.kind in ("TABLE", "VIEW", "INDEX", "SCHEMA", "SEQUENCE"):
            self._creation(node)
        elif isinstance(node, exp.TruncateTable | exp.Drop | exp.Alter):
            self._whole_tables(node)
        elif isinstance(node, exp.Copy):
            if node.args.get("kind"):
                self.writes.append(f"COPY on {table_name(target_of(node))}")
                self.doubt = "copies in rows that the trace does not hold"
            else:
                self.prover.settle(self.query(target_of(node), Scope()))
        elif isinstance(node, exp.Set):
            rows = Rows()
            Expressions(self, Scope(), rows).scan(node)
            self.prover.settle(rows)
        elif isinstance(node, exp.Command):
            raise UnreadableError(f"runs {node.name.upper()[:20]}, whose effect cannot be read")
        else:
            raise UnreadableError("is not a statement that can be read")

    def _creation(self, node: exp.Create) -> None:
        if node.expression:
            self.prover.settle(self.query(node.expression, self._queries.with_ctes(node, Scope())))
        if node.args.get("clone"):
            self.prover.settle(self.query(node.args["clone"].this, Scope()))
        table, temporary = target_of(node), node.find(exp.TemporaryProperty) is not None
        if node.kind not in ("TABLE", "VIEW"):
            self.writes.append(f"CREATE {node.kind}")
            return
        if node.args.get("replace") and node.kind == "TABLE" and not temporary:
            self._every_row(table, "replaces")
        self._create(table, f"CREATE {node.kind}", temporary, certain=not node.args.get("exists"))

    def _create(self, table: Node, verb: str, temporary: bool, *, certain: bool = True) -> None:
        name = self.identifier(table.this)
        if not temporary and not name.startswith("#"):
            self.writes.append(f"{verb} {table_name(table)}")
        elif certain and not table.text("db"):
            self.temporary.add(name)

    def _whole_tables(self, node: Node) -> None:
        verb = {"truncatetable": "TRUNCATE", "drop": "DROP", "alter": "ALTER"}[node.key]
        kind = node.text("kind").upper() or str(node.args.get("kind") or "TABLE").upper()
        tables = [part for part in node.iter_expressions() if isinstance(part, exp.Table)]
        for table in tables:
            self._write(verb, table)
            if kind in ("TABLE", "SCHEMA", "DATABASE"):
                self._every_row(table, f"runs {verb} on")
            if verb != "TRUNCATE":
                self.temporary.discard(self.identifier(table.this))
        if not tables:
            raise UnreadableError(f"runs {verb}, whose effect cannot be read")
        if kind not in ("TABLE", "INDEX") or node.args.get("cascade") or node.text("option") == "CASCADE":
            self.doubt = f"runs a {verb} whose reach cannot be read"

    def _every_row(self, table: Node, verb: str) -> None:
        if self._queries.sources.scoping(table):
            access = Access(f"{verb} {table_name(table)}", frozenset(), "that reaches every tenant's rows")
            self.prover.accesses[access] = None
