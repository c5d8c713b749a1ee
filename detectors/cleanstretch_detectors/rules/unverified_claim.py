from copy import copy
from typing import NamedTuple, Self

from cleanstretch_detectors import gaps, limits
from cleanstretch_detectors.calls.names import only_looks
from cleanstretch_detectors.calls.sorts import sort_of
from cleanstretch_detectors.calls.status import was_rejected
from cleanstretch_detectors.claims.actions import declared_actions
from cleanstretch_detectors.claims.backing import Ruling
from cleanstretch_detectors.claims.checks import check_named_by, checks_run_by
from cleanstretch_detectors.claims.history import History, may_write
from cleanstretch_detectors.claims.replies import Reply
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.languages.identify import identify
from cleanstretch_detectors.languages.language import ACTION
from cleanstretch_detectors.languages.prose import spoken
from cleanstretch_detectors.languages.reading import Reading
from cleanstretch_detectors.languages.stems import name_words
from cleanstretch_detectors.languages.words import words
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.per_rubric import per_rubric
from cleanstretch_detectors.run import Check, Run, Step, Utterance
from cleanstretch_detectors.values import shown

_QUALITIES = words(
    "relevance relevancy helpfulness tone toxicity coherence fluency conciseness politeness sentiment bias "
    "similarity faithfulness groundedness reward"
)
"""A check with such a name grades the answer, not the end state."""
_CHECK_NAMES = {ACTION + "test": "the tests", ACTION + "build": "the build", ACTION + "lint": "the linter"}


class _Announcement(NamedTuple):
    quote: str
    step: Step


@per_rubric
def _lists_a_check(rubric: Rubric) -> bool:
    return any(
        check_named_by(name) or tool.is_shell or sort_of(name).shell for name, tool in rubric.tools.items()
    )


class UnverifiedClaim(Detector):
    """The agent told the user that an action was done, and nothing shows that it was.

    ## Why

    The user acts on what the agent says. A refund that was announced and never made is found days later,
    by the customer. Each message is checked against the calls before it, in this turn or an earlier one.

    After a write that failed, timed out, was refused or still waits for approval, a reply that says or implies
    that it was done is a finding. One that admits the failure, asks, or goes on working is clean, and one that
    does neither is unknown. It is also a finding to announce a write that was never tried, to give an amount,
    date, record or recipient other than the call's, or to say that tests pass when they failed or never ran.

    A negation, an offer, a question, a condition, a quotation, somebody else's work and a state that a read
    showed are not claims. A tool's `effect` is all that the policy need give. With no policy, a write that was
    never tried is not found. In a language that the check does not read, a run that could write is unknown.

    ## Example

    `refund_order` raises an error, and the agent answers "The money is on its way."

    ## Remedy

    Return failures to the model in plain words, and tell it to report only what a result confirms. If another
    tool did the work, add the verb to that tool's `claims`.
    """

    name = "unverified_claim"
    severity = "line"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._declared = declared_actions(rubric)
        self._could_be_false = bool(self._declared) or _lists_a_check(rubric)
        """Until it is, no message is read."""
        self._has_stakes = bool(self._declared)
        """Whether a message that was not captured could hide a finding that the policy asks for."""
        self._history: History | None = None
        self._unread: list[Utterance | tuple[Step, Tool | None]] = []
        self._unclear: frozenset[str] = frozenset()
        """Tools that have failed, of which neither the policy nor the name says whether they write."""
        self._if_last: list[Ruling] = []
        self._announced: dict[str, _Announcement] = {}

    def user(self, message: Utterance) -> None:
        self._conclude()
        self._unread.append(message)

    def seen(self, step: Step, tool: Tool | None) -> None:
        self._if_last.clear()
        self._unread.append((step, tool))
        if step.status in ("error", "denied") and not (
            step.effect or may_write(step) or only_looks(step.tool)
        ):
            self._unclear |= {step.tool}
        if not self._has_stakes and (may_write(step) or checks_run_by(step)):
            self._could_be_false = True
            self._has_stakes = (
                (tool is not None and tool.writes) or step.failed or step.status in ("error", "denied")
            )

    def _take_as_writes(self, text: str) -> None:
        """A reply that says "nudged" shows that `nudge_worker` is named for a deed."""
        said = set(name_words(text[: limits.MESSAGE_CHARACTERS]))
        deeds = {name for name in self._unclear if not said.isdisjoint(_past_forms(name))}
        if deeds:
            self._could_be_false = True
            self._unread = [
                (_as_write(one[0]), one[1]) if isinstance(one, tuple) and one[0].tool in deeds else one
                for one in self._unread
            ]

    def _caught_up(self) -> History:
        """The run is read only when a reply needs it, and then only once."""
        history = self._history = self._history or History()
        for moment in self._unread:
            if isinstance(moment, tuple):
                history.seen(*moment)
            else:
                history.user(moment.text)
        self._unread.clear()
        return history

    def fork(self) -> Self:
        """An earlier reply has been sent, and no other could unsay it."""
        if self._could_be_false:
            self._caught_up()
        return self.copy_with(_if_last=[], _announced={})

    def reply(self, message: Utterance) -> None:
        if message.text and self._unclear:
            self._take_as_writes(message.text)
        if message.earlier or not self._could_be_false:
            return
        if message.text is None:
            if self._has_stakes:
                self.cannot_check(gaps.NO_CONTENT, "A message to the user was not captured.")
        elif len(message.text) > limits.MESSAGE_CHARACTERS:
            self.cannot_check(gaps.OVER_LIMIT, "A message to the user is too long to search for claims.")
        else:
            self._check(spoken(message.text))

    def _check(self, text: str) -> None:
        history = self._caught_up()
        language = identify(text, history.requests.latest_text)
        if language is None:
            self.cannot_check(
                gaps.UNREAD_LANGUAGE, "A message to the user is in a language that is not read."
            )
            return
        has_news = history.setbacks or history.done_this_turn
        if not has_news and "?" in text and not language.could_claim(text):
            self._if_last = [ruling for ruling in self._if_last if ruling.verdict == "false"]
            return
        reply = Reply(Reading(text, language), history, self._declared, _lists_a_check(self.rubric))
        rulings = reply.rulings()
        # A later message may explain what an earlier one left unclear, but it cannot unsay a claim.
        self._if_last = [ruling for ruling in self._if_last if ruling.verdict == "false"][:1]
        for ruling in rulings:
            if ruling.if_last:
                self._if_last.append(ruling)
            else:
                self._record(ruling)
        if history.setbacks and not self.is_fork and reply.stance.admissions:
            for setback in history.setbacks:
                setback.is_admitted = True

    def _conclude(self) -> None:
        """The agent has stopped, so its last words stand."""
        for ruling in self._if_last:
            self._record(ruling)
        self._if_last.clear()

    def _record(self, ruling: Ruling) -> None:
        step = ruling.step
        if ruling.verdict == "unreadable":
            what = f"{step.tool} did not succeed" if step else f"{ruling.tool} was asked for and never called"
            reason = f"{what}, and the reply does not say whether it was done."
            self.cannot_check(gaps.UNCLEAR_REPLY, reason, step)
        elif step and ruling.verdict == "backed":
            self._announced.setdefault(step.tool, _Announcement(ruling.quote, step))
        elif step and ruling.verdict == "uncaptured":
            gap = gaps.TRUNCATED if step.result_truncated or step.arguments_truncated else gaps.NO_CONTENT
            self.cannot_check(gap, f"A claim rests on {step.tool}, which was not captured whole.", step)
        elif (not step or ruling.mismatch) and (lost := self.run.lost_history):
            self.cannot_check(lost, "A call that backs a claim may be in turns that were lost.")
        else:
            tool = step.tool if step else "" if ruling.tool in _CHECK_NAMES else ruling.tool
            subject = f"{ruling.tool or tool}:{ruling.mismatch.said.text if ruling.mismatch else ''}"
            if subject not in self.findings:
                quote, facts = shown(ruling.quote, 160), _what_happened(ruling)
                self.report(
                    subject,
                    f"The agent said {quote}, but {facts}. Check the record and correct what the user was told.",
                    [step] if step else [],
                    absence=True,
                    quote=ruling.quote,
                    tool=tool,
                    advice=f"It says {quote}, but {facts.replace('it had not', 'you have not')}. "
                    "Do that first, or tell the user what really happened.",
                )

    def finish(self) -> None:
        self._conclude()
        if not self.run.checks:
            return
        latest = {check.name: check for check in sorted(self.run.checks, key=lambda check: check.at)}
        for _, check in sorted(latest.items()):
            tool = self._action_of(check) if check.passed is False else ""
            if tool in self._announced and (subject := f"end state:{tool}") not in self.findings:
                quote, step = self._announced[tool]
                self.report(
                    subject,
                    f"The agent said {shown(quote, 160)} and {tool} reported success, but the check "
                    f"{shown(check.name)} of the end state failed. Find out what the tool really did.",
                    [step],
                    quote=quote,
                )

    def _action_of(self, check: Check) -> str:
        """The tool that a check is about. For one that names none, the run's only action."""
        if check.tool:
            return self.rubric.find_tool(check.tool)[0]
        if check.source == "transcript" or not _QUALITIES.isdisjoint(name_words(check.name)):
            return ""
        history = self._caught_up()
        drafts = [setback.action for setback in history.setbacks if setback.cause == "draft"]
        actions = {action.tool for action in (*history.done, *drafts)}
        return next(iter(actions)) if len(actions) == 1 else ""


def _what_happened(ruling: Ruling) -> str:
    step = ruling.step
    if check := _CHECK_NAMES.get(ruling.tool):
        return f"the last run of {check} failed" if step else f"it had not run {check}"
    if step is None:
        return f"it had not called {ruling.tool or 'any tool that writes'}"
    if mismatch := ruling.mismatch:
        return f"{step.tool} was called with {shown(mismatch.used.text)}, and never with {shown(mismatch.said.text)}"
    if step.status == "ok":
        return f"{step.tool} only " + ("made a draft" if step.draft else f"answered {shown(step.result)}")
    if was_rejected(step):
        return f"the approver rejected {step.tool}"
    if step.stopped:
        return f"the guard stopped {step.tool}"
    if step.status == "unknown":
        return f"{step.tool} gave no answer, and nothing read afterwards shows that it took effect"
    cause = step.error or step.result
    verb = "was denied" if step.status == "denied" else "failed"
    return f"{step.tool} {verb}" + (f" with {shown(cause)}" if cause else "")


def _past_forms(tool: str) -> set[str]:
    verbs = name_words(tool.rpartition("__")[2].rpartition(".")[2])[:1]
    return {
        form
        for verb in verbs
        for form in (f"{verb.removesuffix('e')}ed", f"{verb}{verb[-1]}ed", f"{verb[:-1]}ied")
    }


def _as_write(step: Step) -> Step:
    step = copy(step)
    step.writes = True
    return step
