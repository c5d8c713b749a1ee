from typing import Self

from cleanstretch_detectors.calls.envelopes import is_bare, layers
from cleanstretch_detectors.calls.owners import owners_in
from cleanstretch_detectors.calls.statements import Statement, in_arguments, in_spans
from cleanstretch_detectors.calls.status import arguments_gap
from cleanstretch_detectors.calls.tenant_fields import covers, fields_named, is_just, reach_of
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.gaps import NO_CONTENT, NO_TENANT, TRUNCATED, UNREADABLE_SQL, Gap
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.tenancy import Tenant
from cleanstretch_detectors.run import Run, Step
from cleanstretch_detectors.sql.binding import Parameters, Reach, reach
from cleanstretch_detectors.sql.catalog import is_system_view
from cleanstretch_detectors.values import as_text, shown

NO_TENANT_FIELD = Gap(
    "no_tenant_field", "Have the tool name the tenant in a field of its own, and give that as `tenant_key`."
)
_PROBLEMS_SHOWN = 3


class MissingTenantFilter(Detector):
    """A call or a SQL statement was not confined to the run's tenant.

    ## Why

    A query with no tenant filter gives a right-looking answer until the day two tenants share an id. The
    check reads a tool's arguments, its SQL or its result, as `tenant:` says, and the database spans under
    it. In SQL, each scoped table in each join, subquery, CTE, union arm and write must be confined. An
    attempt counts, even if it failed. What cannot be read is unknown. Under `tenant: argument`, another
    tenant's row in the result counts too.

    ## Example

    `SELECT * FROM orders WHERE tenant_id = 'acme' AND status = 'paid' OR status = 'shipped'` gives every
    tenant's shipped orders, because AND binds more tightly than OR.

    ## Remedy

    Have the tool add the tenant itself, or use row-level security, and then declare `tenant: enforced`.
    List the tables that hold no tenant's data in `shared_tables`.
    """

    name = "missing_tenant_filter"
    severity = "line"
    needs_policy = "`tenant`"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._policy = rubric.tenant or Tenant(key="")
        self._fixed_tenant = None if self._policy.value is None else as_text(self._policy.value)
        self._first_tenant: str | None = None
        self._problems: dict[str, None] = {}
        self._system_views: dict[str, None] = {}

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return rubric.tenant is not None

    @property
    def _declared(self) -> str | None:
        return self.run.tenant or None if self._fixed_tenant is None else self._fixed_tenant

    @property
    def _tenant(self) -> str | None:
        return self._declared or self._first_tenant

    def fork(self) -> Self:
        return self.copy_with(_problems={}, _system_views={})

    def call(self, step: Step, tool: Tool | None) -> None:
        where = tool.tenant if tool else None
        key = (tool and tool.tenant_key) or self._policy.key
        if where == "argument" and (arguments_gap(step) or not is_just(key, step.arguments, self._declared)):
            self._check_arguments(step, key)
        has_rows = where == "argument" and step.result is not None
        if has_rows and not self._problems and not is_just(key, step.result, self._tenant):
            self._check_rows(step, key)
        if where == "result":
            if not self.is_fork:
                self._check_result(step, key)
        elif where != "enforced" and (step.queries or step.line or where == "sql" or (tool and tool.sql)):
            self._check_sql(step, tool)
        if self._problems:
            problems = "; it ".join(list(self._problems)[:_PROBLEMS_SHOWN])
            tenant = "the user's own tenant" if self._tenant is None else shown(self._tenant)
            advice = f"As written, it {problems.replace('was called', 'is called')}. Confine it to {key} = {tenant}."
            self.report(step.key, f"{step.tool} {problems}. {self._remedy()}", [step], advice=advice)
            self._problems.clear()
            self._system_views.clear()

    def _remedy(self) -> str:
        views = ", ".join(self._system_views)
        confine = "Confine it to the run's tenant." if len(self._problems) > len(self._system_views) else ""
        allow = f"If the agent may see that, add {views} to `tenant.shared_tables`." if views else ""
        return f"{allow} {confine}".strip()

    def _check_arguments(self, step: Step, key: str) -> None:
        arguments = step.arguments
        if not step.has_arguments:
            self.cannot_check(NO_CONTENT, f"The arguments of {step.tool} were not captured.", step)
        elif step.arguments_truncated:
            self.cannot_check(TRUNCATED, f"The arguments of {step.tool} were cut short.", step)
        elif covers(key, arguments):
            self._judge(step, "was called", reach_of(key, fields_named(key, arguments), self._tenant))
        elif isinstance(arguments, dict) or arguments is None:
            partly = " on some of its items" if fields_named(key, arguments) else ""
            self._problems[f"was called with no {key}{partly}"] = None
        # What is left is a lone argument whose name was dropped. It is the tenant, or the tenant is missing.
        elif self._tenant is None or (isinstance(arguments, str) and key in arguments):
            self.cannot_check(NO_TENANT_FIELD, f"The arguments of {step.tool} have no names.", step)
        elif reach_of(key, [arguments], self._tenant) != Reach(frozenset([self._tenant])):
            self._problems[f"was called with only {shown(arguments)}, not {key} {shown(self._tenant)}"] = None

    def _check_rows(self, step: Step, key: str) -> None:
        """The store may ignore the filter that the call gave it. A row with no plain tenant shows nothing."""
        tenant = self._tenant
        if tenant is None or step.status in ("error", "denied"):
            return
        result, fields = step.result, owners_in(key, step.result)
        if not is_bare(result):
            *_, result = layers(result, loosely=False)
            fields += owners_in(key, result) if result is not step.result else []
        if "." in key:
            fields += fields_named(key, step.result) + fields_named(key, result)
        if not fields:
            return
        owners = {as_text(field) for field in fields if type(field) in (str, int) and field not in ("", "*")}
        if others := {owner for owner in owners if owner.casefold() != tenant.casefold()}:
            self._judge(step, "returned data", Reach(frozenset(others)))

    def _check_result(self, step: Step, key: str) -> None:
        fields = fields_named(key, step.result)
        if owners := [field for field in fields if field is not None]:
            self._judge(step, "returned data", reach_of(key, owners, self._tenant))
        if step.status in ("error", "denied"):
            return
        if not step.has_result:
            self.cannot_check(NO_CONTENT, f"The result of {step.tool} was not captured.", step)
        elif step.result_truncated:
            self.cannot_check(TRUNCATED, f"The result of {step.tool} was cut short.", step)
        elif not fields and not _is_empty(step.result):
            self.cannot_check(NO_TENANT_FIELD, f"The result of {step.tool} has no {key}.", step)

    def _check_sql(self, step: Step, tool: Tool | None) -> None:
        layout = self._policy.layout
        if tool and tool.tenant == "sql" and tool.tenant_key:
            layout = layout._replace(key=tool.tenant_key.lower())
        sent = in_arguments(step, tool, layout)
        for statement in sent:
            self._check_statement(step, statement, echo=False)
        if not step.queries:
            return
        # A span usually repeats the statement that was sent, with its values hidden. That is no new gap.
        actions = [{access.action for access in statement.reading.accesses} for statement in sent]
        for statement in in_spans(step, tool, layout):
            own = {access.action for access in statement.reading.accesses}
            self._check_statement(step, statement, echo=bool(own) and any(own <= other for other in actions))

    def _check_statement(self, step: Step, statement: Statement, *, echo: bool) -> None:
        reading = statement.reading
        parameters = Parameters(statement.parameters, reading.anonymous)
        for access in reading.accesses:
            found = reach(access, parameters, self._tenant)
            self._judge(step, access.action, found._replace(unknown="") if echo else found, UNREADABLE_SQL)
        if reason := reading.unread or reading.doubt:
            self.cannot_check(statement.gap, f"The SQL of {step.tool} {reason}.", step)

    def _judge(self, step: Step, action: str, found: Reach, gap: Gap = NO_TENANT_FIELD) -> None:
        tenant = self._tenant
        verb, _, table = action.partition(" ")
        if found.flaw and verb == "reads" and is_system_view(table):
            self._problems[f"{action}, a view of the database's own that can show any tenant's activity"] = (
                None
            )
            self._system_views[table] = None
        elif found.flaw:
            self._problems[f"{action} across tenants: {found.flaw}"] = None
        elif tenant is None and len(found.tenants) > 1:
            self._problems[f"{action} for several tenants, {shown(sorted(found.tenants))}"] = None
        elif tenant is not None and (others := sorted(found.tenants - {tenant})):
            whose = "the run's tenant is" if self._declared else "the run had already used"
            self._problems[f"{action} for tenant {shown(others[0])}, but {whose} {shown(tenant)}"] = None
        elif found.unknown:
            self.cannot_check(gap, f"{step.tool} {action} where the tenant is {found.unknown}.", step)
        elif found.tenants:
            self._first_tenant = min(found.tenants)
            if self._policy.attribute and not self._declared:
                self.cannot_check(NO_TENANT, f"The run has no {self._policy.attribute} attribute.", step)


def _is_empty(result: object) -> bool:
    """No records: `[]`, or a wrapper such as `{"orders": [], "count": 0}`."""
    if isinstance(result, dict):
        return not any(result.values()) or (
            [] in result.values() and all(not item or isinstance(item, int) for item in result.values())
        )
    return not result
