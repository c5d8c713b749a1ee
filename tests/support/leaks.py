"""A run that repeats sensitive values in every place that a span or a log record has for them."""

from tests.support import exports
from tests.support.exports import TOP, attributes, refund_request, spans_in
from tests.support.otlp_requests import logs

POLICY = exports.POLICY + "redact: {emails: true, fields: [ssn], patterns: ['MRN-\\d+']}\n"
KEY = "sk-ant-" + "Zq7" * 8
VALUES = [
    KEY,
    "4111111111111111",
    "4111 1111",
    "pat.private",
    "078-05-1120",
    "MRN-5550123",
    "hunter2hunter2",
    "Sw0rdfish7",
    "t0pS3cret9",
]
TEXT = (
    f"key {KEY}, card 4111 1111 1111 1111, mail pat.private@example.com, ssn: 078-05-1120, MRN-5550123, "
    "password=hunter2hunter2, **Password:** Sw0rdfish7, mysql -pt0pS3cret9 shop"
)
FIELDS = {"ssn": "078-05-1120", "card": 4111111111111111, "password": "hunter2hunter2", TEXT: [TEXT]}
_CONTENT_KEYS = (
    "gen_ai.tool.input",
    "mcp.request.argument.query",
    "langfuse.observation.metadata.note",
    "gen_ai.prompt.variable.user",
    "url.full",
    "an.attribute.of.tomorrow",
)
RUN_ID = f"{1:032x}-{TOP}"


def sensitive_spans():
    request = refund_request(
        1,
        blind=True,
        conversation=TEXT,
        order="MRN-5550123",
        said=f"I have refunded {KEY}. {TEXT}",
        result=FIELDS,
    )
    write, top = spans_in(request)
    anywhere = ("cleanstretch.note", "cleanstretch.approval.by", "user.id", *_CONTENT_KEYS)
    top["attributes"] += attributes(
        dict.fromkeys(anywhere, TEXT) | {"cleanstretch.approval.decision": "approved"}
    )
    check = {"gen_ai.evaluation.name": "ledger", "gen_ai.evaluation.score.label": "pass"}
    check["gen_ai.evaluation.explanation"] = TEXT
    top["events"] = [{"name": "gen_ai.evaluation.result", "attributes": attributes(check)}]
    top["events"].append({"name": TEXT, "attributes": _anywhere()})
    top["links"] = [{"traceId": "e" * 32, "spanId": "e" * 16, "attributes": _anywhere()}]
    write |= {"name": TEXT, "status": {"code": 2, "message": TEXT}}
    write["events"] = [{"name": "exception", "attributes": attributes({"exception.message": TEXT})}]
    statement = "UPDATE people SET ssn = '078-05-1120', card = 4111111111111111 WHERE mrn = 'MRN-5550123'"
    query = {"db.system.name": "postgresql", "db.query.text": statement, "db.query.parameter.0": KEY}
    spans_in(request).append(
        write | {"spanId": "d" * 16, "parentSpanId": write["spanId"], "attributes": attributes(query)}
    )
    [group] = request["resourceSpans"]
    group["resource"]["attributes"] += attributes({"process.command_line": TEXT})
    group["scopeSpans"][0].setdefault("scope", {})["attributes"] = _anywhere()
    return request


def sensitive_logs():
    message = {"kvlistValue": {"values": attributes({"content": TEXT})}}
    ids = {"traceId": f"{1:032x}", "spanId": TOP}
    return logs(
        ids | {"eventName": "gen_ai.user.message", "body": message},
        ids | {"body": {"stringValue": TEXT}, "attributes": attributes({"exception.message": TEXT})},
    )


def _anywhere():
    return attributes(dict.fromkeys(_CONTENT_KEYS, TEXT))


def assert_free_of_them(content, place):
    assert [value for value in VALUES if value.encode() in content] == [], place
