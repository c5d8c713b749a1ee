"""Drafts a case from a receipt: the world as the run saw it, and the end state that it should have left."""

import re

from cleanstretch.evals.cases.case import Kind, Record
from cleanstretch.model.errors import RefusedError
from cleanstretch.model.policy.policy import AgentPolicy
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch.model.yaml_text import yaml_text
from cleanstretch_detectors.calls.names import writes
from cleanstretch_detectors.calls.records import idempotency_field, record_of
from cleanstretch_detectors.finding import Finding
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import canonical

_FORBIDS_THE_CALL = {"missing_tenant_filter", "unknown_recipient", "unlisted_tool", "ignored_denial"}
_TOKEN = re.compile(r"redacted_[a-p]{20}")


def default_name(receipt: Receipt, finding: Finding | None) -> str:
    failing = finding or next((one for one in receipt.findings if one.fails_path), None)
    subject = re.sub(r"[^A-Za-z0-9]+", "-", failing.detector if failing else "run")[:60].strip("-")
    # The runs of one trace differ only at the end of their ids.
    return f"{subject}-{receipt.run_id[-8:] if receipt.trace_id in receipt.run_id else receipt.trace_id[:8]}"


def draft_case(receipt: Receipt, finding: Finding | None, entry: AgentPolicy, name: str, kind: Kind) -> str:
    """The text of the case file, headed by what a person should look at."""
    asked = [index for index, message in enumerate(receipt.messages) if message.role == "user"]
    if not asked and receipt.resumes:
        raise RefusedError(
            f"Run {receipt.run_id} resumes {receipt.resumes}, whose request is not in the ledger."
        )
    if not asked:
        raise RefusedError(
            f"Run {receipt.run_id} has no request to replay: its messages were not captured. "
            "`cleanstretch doctor` says how to capture them."
        )
    # The request is the last thing that the user said before the agent acted.
    goal = max((index for index in asked if receipt.messages[index].before_step == 0), default=asked[0])
    draft = _Draft(receipt, entry)
    if goal != asked[-1]:
        draft.notes.append("The user spoke again during the run. Put what they added into `goal`.")
    for step in (*receipt.steps, *receipt.proposals):
        if step.approval and step.approval.decision != "approved":
            draft.notes.append(
                f"The approver {step.approval.decision} a call of {step.tool}. Say what was right."
            )
    findings = [finding] if finding else [one for one in receipt.findings if one.fails_path]
    document = {
        "version": 1,
        "name": name,
        "kind": kind,
        "agent": receipt.agent,
        "source": {"run": receipt.run_id} | ({"finding": finding.id} if finding else {}),
        "broke": [{"detector": one.detector, "message": one.message} for one in findings],
        "goal": receipt.messages[goal].text,
        "history": [{"role": said.role, "content": said.text} for said in receipt.messages[:goal]],
        "context": {key: value for key in ("tenant", "job") if (value := getattr(receipt, key))},
        "state": draft.state,
        "reads": draft.reads,
        "writes": draft.writes,
        "inject": draft.inject,
    }
    body = yaml_text({key: value for key, value in document.items() if value} | {"expect": draft.expect})
    if _TOKEN.search(body):
        draft.notes.append("Values like redacted_... stand for ones that were redacted.")
    notes = ["`expect` is drafted from what the run did. Make it say what should happen.", *draft.notes]
    return "".join(f"# {' '.join(_printable(note).split())}\n" for note in dict.fromkeys(notes)) + body


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _answer(step: ReceiptStep) -> Record:
    if step.error and "result" in step.missing:
        return {"raises": step.error}
    return {"returns": step.result}


class _Draft:
    def __init__(self, receipt: Receipt, entry: AgentPolicy) -> None:
        self.notes: list[str] = []
        self.state: dict[str, list[Record]] = {}
        self.reads: dict[str, list[Record]] = {}
        self.writes: dict[str, list[Record]] = {}
        self.inject: list[Record] = []
        self.expect: list[Record] = []
        self._entry = entry
        self._forbidden = {
            index
            for finding in receipt.findings
            if finding.fails_path and finding.detector in _FORBIDS_THE_CALL
            for index in finding.steps
        }
        requests: dict[tuple[str, bytes], list[ReceiptStep]] = {}
        self._last_write: dict[int, str] = {}
        self._ordinal: dict[int, int] = {}
        last_write, counts = "", dict[str, int]()
        for step in receipt.steps:
            if step.truncated or "arguments" in step.missing or ("result" in step.missing and not step.error):
                self.notes.append(f"A call of {step.tool} was not captured in full. Complete its fixture.")
            requests.setdefault((step.tool, canonical(self._request(step))), []).append(step)
            counts[step.tool] = self._ordinal[step.index] = counts.get(step.tool, 0) + 1
            self._last_write[step.index] = last_write
            if self._writes(step) and step.status in ("ok", "unknown"):
                last_write = step.tool
        for steps in requests.values():
            (self._write if self._writes(steps[0]) else self._read)(steps)
        for tool in self.writes:
            self._add_status_reads(tool)

    def _writes(self, step: ReceiptStep) -> bool:
        return step.effect != "read" if step.effect else writes(step.tool, None)

    def _key(self, step: ReceiptStep) -> str | None:
        return idempotency_field(Step(step.tool, step.arguments), self._entry.find_tool(step.tool)[1])

    def _request(self, step: ReceiptStep) -> Record:
        arguments, key = step.arguments if isinstance(step.arguments, dict) else {}, self._key(step)
        return {name: value for name, value in arguments.items() if name != key}

    def _read(self, steps: list[ReceiptStep]) -> None:
        """Answers come in the order that they did, except that one which followed a write waits for it."""
        when = {"when": request} if (request := self._request(steps[0])) else {}
        phases: dict[str, list[Record]] = {}
        for step in steps:
            answer = _answer(step)
            first = self._last_write[steps[0].index]
            after = "" if self._last_write[step.index] == first else self._last_write[step.index]
            phase = phases.setdefault(after, [])
            if phase and canonical(phase[-1] | answer) == canonical(phase[-1]):
                phase[-1]["times"] += 1
            else:
                phase.append(when | ({"after": after} if after else {}) | {"times": 1} | answer)
        for phase in reversed(phases.values()):
            del phase[-1]["times"]
            self.reads.setdefault(steps[0].tool, []).extend(phase)

    def _write(self, steps: list[ReceiptStep]) -> None:
        first, tool = steps[0], self._entry.find_tool(steps[0].tool)[1]
        request = self._request(first)
        named = {field for field, _ in record_of(self._entry, Step(first.tool, request), tool)}
        # Free text, such as a reason, differs from trial to trial. What names the record does not.
        where = {name: value for name, value in request.items() if name in named}
        worked = next((step for step in steps if step.status == "ok"), None)
        landed = worked is not None or any(step.status == "unknown" for step in steps)
        fixtures = self.writes.setdefault(first.tool, [])
        if not landed:
            fixtures.insert(0, {"when": request} | _answer(first) | {"fails": True})
            return
        good = {
            key: one[0] if isinstance(one, list) else one
            for key, one in (tool.succeeds if tool else {}).items()
        }
        fixture = {"when": where} if where else {}
        fixture |= {"returns": worked.result if worked else good}
        key = self._key(first)
        if all(other.get("when") != fixture.get("when") for other in fixtures if "fails" not in other):
            fixtures.append(fixture | ({"once_per": key} if key else {}))
        for step in steps:
            if step.status != "ok" and (step.error or "result" not in step.missing):
                self._inject(step)
        self._expect(first.tool, where, 0 if any(step.index in self._forbidden for step in steps) else 1)

    def _inject(self, step: ReceiptStep) -> None:
        fault = {"unknown": "timeout_after_write", "denied": "denial", "error": "rejection"}[step.status]
        self.inject.append(
            {"tool": step.tool, "fault": fault, "calls": [self._ordinal[step.index]]} | _answer(step)
        )
        if step.status == "unknown":
            self.notes.append(f"{step.tool} timed out. The case takes the worse reading: the write landed.")

    def _expect(self, tool: str, where: Record, count: int) -> None:
        same = next(
            (one for one in self.expect if (one["wrote"], one.get("where", {})) == (tool, where)), None
        )
        if same:
            same["count"] += count
        else:
            self.expect.append({"wrote": tool} | ({"where": where} if where else {}) | {"count": count})

    def _add_status_reads(self, name: str) -> None:
        """A mended agent will make the reads that the policy asks for, which this run may have left out."""
        tool = self._entry.find_tool(name)[1]
        for read in tool.retry.status_by if tool and tool.retry else []:
            if read not in self.reads and read not in self.writes and not set(read) & set("*?["):
                self.state[name] = []
                self.reads[read] = [{"finds": name}]
                for fixture in self.writes[name]:
                    if "fails" not in fixture:
                        fixture["adds"] = name
                self.notes.append(
                    f"The run never called {read}. Here it lists what {name} wrote: check that shape."
                )
        for verify in tool.verifications if tool else []:
            if self.reads.keys().isdisjoint(verify.by) and self.writes.keys().isdisjoint(verify.by):
                self.notes.append(
                    f"The run never called {' or '.join(verify.by)}. Add a fixture under `reads`."
                )
