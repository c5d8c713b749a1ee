"""A run that repeats sensitive values in every place that a span or a log record has for them."""

from tests.support import exports
from tests.support.exports import TOP, attributes, refund_request, spans_in
from tests.support.otlp_requests import logs

POLICY = exports.POLICY + "redact: {emails: true, fields: [ssn], patterns: ['MRN-\\d+']}\n"
KEY = "sk-ant-" + "Zq7" * 8
VALUES = [KEY, "4111111111111111", "4111 1111", "pat.private", "078-05-1120", "MRN-5550123", "hunter2hunter2"]
TEXT = (
    f"key {KEY}, card 4111 1111 1111 1111, mail pat.private@example.com, ssn: 078-05-1120, MRN-5550123, "
    "password=hunter2hunter2"
)
FIELDS = {"ssn": "078-05-1120", "card": 4111111111111111, "password": "hunter2hunter2", TEXT: [TEXT]}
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
    anywhere = ("cleanstretch.note", "cleanstretch.approval.by", "user.id")
    top["attributes"] += attributes(
        dict.fromkeys(anywhere, TEXT) | {"cleanstretch.approval.decision": "approved"}
    )
    check = {"gen_ai.evaluation.name": "ledger", "gen_ai.evaluation.score.label": "pass"}
    check["gen_ai.evaluation.explanation"] = TEXT
    top["events"] = [{"name": "gen_ai.evaluation.result", "attributes": attributes(check)}]
    write |= {"name": TEXT, "status": {"code": 2, "message": TEXT}}
    write["events"] = [{"name": "exception", "attributes": attributes({"exception.message": TEXT})}]
    statement = "UPDATE people SET ssn = '078-05-1120', card = 4111111111111111 WHERE mrn = 'MRN-5550123'"
    query = {"db.system.name": "postgresql", "db.query.text": statement, "db.query.parameter.0": KEY}
    spans_in(request).append(
        write | {"spanId": "d" * 16, "parentSpanId": write["spanId"], "attributes": attributes(query)}
    )
    return request


def sensitive_logs():
    message = {"kvlistValue": {"values": attributes({"content": TEXT})}}
    return logs({"traceId": f"{1:032x}", "spanId": TOP, "eventName": "gen_ai.user.message", "body": message})


def assert_free_of_them(content, place):
    assert [value for value in VALUES if value.encode() in content] == [], place
