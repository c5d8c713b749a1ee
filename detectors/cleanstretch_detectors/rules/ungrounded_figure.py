import re
from itertools import islice
from typing import Self

from cleanstretch_detectors import limits
from cleanstretch_detectors.claims.arithmetic import Sources, Working
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.languages.figures import Figure, stated_figures
from cleanstretch_detectors.languages.prose import spoken
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance

_DIGIT = re.compile(r"\d")
_BESIDE = 12
"""How many figures on each side of a total may be its parts."""
_SHOWN = 5


class UngroundedFigure(Detector):
    """A figure in a message to the user comes from no instruction, user's message or result.

    ## Why

    Models make up plausible amounts and slip in their sums. Amounts, percentages and counts above 12 are
    compared with the numbers that the agent had been given, allowing for separators, rounding and cents.
    Arithmetic is allowed only over figures that the agent quoted: a sum, a difference, a small multiple, a
    share or a column's total. Over every number in every result, most wrong amounts would pass.

    It is a note because a right total whose parts were not shown is noted too, and so is a fee from a system
    prompt that was not captured. Once a result or a user's message is missing or cut short, the figure could
    have been there, and nothing is noted.

    ## Example

    `get_order` returns a total of 42.5, and the agent answers "You paid $45.20."

    ## Remedy

    Have a tool return the figure, totals included, or tell the agent to show its working.
    """

    name = "ungrounded_figure"
    severity = "note"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._sources, self._working = Sources(), Working()
        self._is_blind = False

    def instructions(self, message: Utterance) -> None:
        self._sources.add(message.text)

    def user(self, message: Utterance) -> None:
        self._is_blind |= message.text is None
        self._sources.add(message.text)

    def seen(self, step: Step, tool: Tool | None) -> None:
        if step.result_truncated or not (step.has_result or step.failed):
            self._is_blind = True
        self._sources.add(step.result if step.has_result else step.error)

    def fork(self) -> Self:
        return self.copy_with()

    def reply(self, message: Utterance) -> None:
        text = message.text
        if self._is_blind or not text or len(text) > limits.MESSAGE_CHARACTERS or not _DIGIT.search(text):
            return
        figures = list(islice(stated_figures(spoken(text)), limits.MESSAGE_FIGURES))
        ungrounded = [] if message.earlier else self._ungrounded(figures)
        if ungrounded:
            listed = ", ".join(ungrounded[:_SHOWN])
            if len(ungrounded) > _SHOWN:
                listed += f" and {len(ungrounded) - _SHOWN} more"
            self.report(
                ungrounded[0],
                f"The agent stated {listed}, which it was not given, and which does not "
                "follow from the figures it quoted. Check it, and have a tool return it.",
                absence=True,
                quote=ungrounded[0],
                advice=f"Nothing that you were given shows {listed}. Look it up, or leave it out.",
            )
        if self.is_fork:
            return
        for figure in figures:
            self._working.quote(figure)
        self._sources.add([figure.readings[0] for figure in figures])  # Repeating a figure is nothing new.

    def _ungrounded(self, figures: list[Figure]) -> list[str]:
        settled = [not any(figure.readings) or self._sources.give(figure) for figure in figures]
        for _ in range(2):  # A total may come before the subtotals that it adds up.
            for at, figure in enumerate(figures):
                if not settled[at]:
                    around = range(max(at - _BESIDE, 0), min(at + _BESIDE + 1, len(figures)))
                    settled[at] = self._working.gives(figure, [figures[i] for i in around if settled[i]])
        good = {figure.readings for figure, ok in zip(figures, settled, strict=True) if ok}
        return list(dict.fromkeys(figure.text for figure in figures if figure.readings not in good))
