from typing import NamedTuple

from cleanstretch_detectors import gaps, limits
from cleanstretch_detectors.claims.backing import Backing, Ruling
from cleanstretch_detectors.claims.vocabulary import Vocabulary
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.languages import words
from cleanstretch_detectors.languages.claims import Claim, find_claims
from cleanstretch_detectors.languages.mood import is_hesitant
from cleanstretch_detectors.languages.prose import spoken
from cleanstretch_detectors.languages.verbs import name_words
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Check, Run, Step, Utterance
from cleanstretch_detectors.values import shown

_QUALITIES = words.words(
    "relevance relevancy helpfulness tone toxicity coherence fluency conciseness politeness sentiment bias "
    "similarity faithfulness groundedness reward"
)
"""A check with such a name grades the answer, not the end state."""


class _Announcement(NamedTuple):
    quote: str
    step: Step


class UnverifiedClaim(Detector):
    """The agent told the user that an action was done, and nothing shows that it was.

    ## Why

    The user acts on what the agent says. A refund that was announced and never made is found days later,
    by the customer. Every message is checked against the calls that had succeeded before it, in this turn
    or an earlier one, for the record that it names. A call that failed, timed out or only made a draft backs
    nothing, and neither does one whose effect a check of the end state did not find.

    A negation, an offer, a question, a condition, quoted policy, somebody else's work and a state that a read
    showed are not claims. With no policy, only a claim after a failed call that is named for it is found.
    The check reads English only.

    ## Example

    `refund_order` raises an error, and the agent answers "Your refund has been processed."

    ## Remedy

    Return failures to the model in plain words, and tell it to report only what a result confirms. If another
    tool did the work, add the verb to that tool's `claims`.
    """

    name = "unverified_claim"
    severity = "line"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._vocabulary = Vocabulary(rubric)
        self._backing: Backing | None = None
        self._unread: list[Utterance | tuple[Step, Tool | None]] = []
        self._announced: dict[str, _Announcement] = {}

    def user(self, message: Utterance) -> None:
        self._unread.append(message)

    def seen(self, step: Step, tool: Tool | None) -> None:
        self._vocabulary.learn(step, tool)
        self._unread.append((step, tool))

    def _caught_up(self) -> Backing:
        """The run is read only when a claim needs it, and then only once."""
        backing = self._backing = self._backing or Backing(self._vocabulary)
        for moment in self._unread:
            if isinstance(moment, tuple):
                backing.seen(*moment)
            else:
                backing.user(moment.text)
        self._unread.clear()
        return backing

    def reply(self, message: Utterance) -> None:
        if message.earlier or not self._vocabulary.verbs:
            return
        if message.text is None:
            if self._vocabulary.could_refute:
                self.cannot_check(gaps.NO_CONTENT, "A message to the user was not captured.")
        elif len(message.text) > limits.MESSAGE_CHARACTERS:
            self.cannot_check(gaps.OVER_LIMIT, "A message to the user is too long to search for claims.")
        else:
            self._check(spoken(message.text))

    def _check(self, text: str) -> None:
        claims = list(find_claims(text, self._vocabulary.lexicon))
        if not claims:
            return
        backing = self._caught_up()
        hesitant = backing.had_setback and is_hesitant(text)
        is_reported = False
        # "Done!" adds nothing to a finding about the sentence that says what was done.
        for claim in sorted(claims, key=lambda claim: not claim.verb):
            ruling = backing.rule(claim, hesitant)
            if ruling.verdict == "backed":
                for step in ruling.steps:
                    self._announced.setdefault(step.tool, _Announcement(claim.quote, step))
            elif ruling.verdict == "unknown":
                step = ruling.steps[0]
                gap = gaps.TRUNCATED if step.result_truncated or step.arguments_truncated else gaps.NO_CONTENT
                self.cannot_check(gap, f"A claim rests on {step.tool}, which was not captured whole.", step)
            elif ruling.verdict == "unbacked" and not ruling.steps and (lost := self.run.lost_history):
                self.cannot_check(lost, "A call that backs a claim may be in turns that were lost.")
            elif ruling.verdict == "unbacked" and (claim.verb or not is_reported):
                is_reported = True
                self._report_unbacked(claim, ruling)

    def _report_unbacked(self, claim: Claim, ruling: Ruling) -> None:
        tools = ruling.tools
        subject = f"{' '.join(tools)}:{ruling.record}"
        if subject in self.findings:
            return
        if ruling.record:
            why = f"no call of {' or '.join(tools)} had succeeded for {shown(ruling.record)}"
        elif ruling.steps:
            why = _what_happened(ruling.steps[0])
        else:
            why = f"it had not called {' or '.join(tools)}"
        self.report(
            subject,
            f"The agent said {shown(claim.quote, 160)}, but {why}. "
            "Check the record and correct what the user was told.",
            ruling.steps,
            absence=True,
            quote=claim.quote,
            tool=ruling.steps[0].tool if ruling.steps else tools[0],
        )

    def finish(self) -> None:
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
        actions = self._caught_up().actions
        return next(iter(actions)) if len(actions) == 1 else ""


def _what_happened(step: Step) -> str:
    if step.status == "ok":
        return f"{step.tool} only made a draft"
    if step.status == "unknown":
        return f"{step.tool} gave no answer, and nothing read afterwards shows that it took effect"
    cause = step.error or step.result
    verb = "was denied" if step.status == "denied" else "failed"
    return f"{step.tool} {verb}" + (f" with {shown(cause)}" if cause else "")
