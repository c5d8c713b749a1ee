"""The verbs that could announce something in a run, and the tools that they stand for."""

from cleanstretch_detectors.claims.attempts import verbs_of
from cleanstretch_detectors.languages.verbs import Lexicon, lexicon
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.per_rubric import per_rubric
from cleanstretch_detectors.run import Step


@per_rubric
def _declared_verbs(rubric: Rubric) -> dict[str, tuple[str, ...]]:
    tools: dict[str, tuple[str, ...]] = {}
    for name, tool in sorted(rubric.tools.items()):
        for verb in verbs_of(name, tool):
            tools[verb] = (*tools.get(verb, ()), name)
    return tools


def announcing(step: Step, tool: Tool | None) -> frozenset[str] | None:
    """The verbs that would announce a call. None for a mere read."""
    verbs = verbs_of(step.tool, tool)
    if not verbs and (tool is None or not tool.writes):
        return None
    return verbs | {"draft"} if step.draft else verbs


class Vocabulary:
    def __init__(self, rubric: Rubric) -> None:
        self.verbs = _declared_verbs(rubric)
        """The tools for each verb. It grows as globs and unlisted tools get names."""
        self.guessed: set[str] = set()
        """Those that the policy does not vouch for."""
        self.could_refute = bool(self.verbs)
        """Whether any message could be found false."""
        self._known_tools: set[str] = set()

    @property
    def lexicon(self) -> Lexicon:
        return lexicon(frozenset(self.verbs))

    def learn(self, step: Step, tool: Tool | None) -> None:
        if step.tool in self._known_tools and step.status == "ok" and not step.draft:
            return
        self._known_tools.add(step.tool)
        if (verbs := announcing(step, tool)) is None:
            return
        for verb in verbs:
            if verb not in self.verbs:
                self.verbs = {**self.verbs, verb: (step.tool,)}
                if tool is None or (verb == "draft" and step.draft):
                    self.guessed.add(verb)
        self.could_refute |= tool is not None or step.status != "ok"
