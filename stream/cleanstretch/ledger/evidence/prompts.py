"""Telling a rewritten system prompt from one that is filled in differently for each run.

A prompt that fits no known template gets one of its own, so a stretch never spans a rewrite. When several such
templates turn out to differ only in the same places, and none was in use for long, those places are slots: the
templates are merged into one that allows any text there.
"""

from collections.abc import Sequence
from hashlib import blake2b

from msgspec import Struct

from cleanstretch.ledger.evidence.outline import Outline, instructs, opening_of

RUNS_REMEMBERED = 10
_BRIEF_RUNS = 3
_VARIANTS_NEEDED = (3, 5, 8)
"""How many variants it takes to learn a slot: more if one had over _BRIEF_RUNS runs, or if the text instructs."""
_START = 0
_ANY = -1


class Template(Struct, omit_defaults=True):
    name: str
    """What it adds to the release's name. Empty for the template that keeps the plain name."""
    fixed: Outline
    slots: dict[int, bool] = {}
    """Each slot, by the fixed sentence that it follows or _START, with whether it may hold instructions."""
    runs: list[str] | None = []
    """The keys of its receipts, so that a merge can move them. None once there are over RUNS_REMEMBERED."""
    in_production: bool = False
    openings: dict[int, int] = {}
    """For a slot that is one sentence with a blank in it, such as "The user is …": how that opens."""

    def fits(self, outline: Outline) -> bool:
        if outline == self.fixed:
            return True
        fixed = set(self.fixed)
        return fixed.issubset(outline) and all(
            after in self.slots
            and self.slots[after] >= instructs(sentence)
            and self.openings.get(after, opening_of(sentence)) == opening_of(sentence)
            for after, sentence in _placed(outline, fixed)
            if sentence not in fixed
        )


def template_for(outline: Outline) -> Template:
    return Template(blake2b(repr(outline).encode(), digest_size=4).hexdigest(), outline)


def best_fit(templates: Sequence[Template], outline: Outline) -> Template | None:
    return max((one for one in templates if one.fits(outline)), key=lambda one: len(one.fixed), default=None)


def variants_of(templates: Sequence[Template], new: Template) -> list[Template]:
    """The templates, `new` last, that have now shown themselves to be one prompt. Empty if there are too few."""
    recent = [one for one in templates if one.runs is not None and not one.slots][-_VARIANTS_NEEDED[-1] :]
    for first in reversed(range(len(recent))):
        group = [*recent[first:], new]
        common = merged(group)
        variants = [one for one in templates if _is_variant(one, common)] + [new]
        varies_instructions = any(common.slots.values()) or not common.fixed
        lasted = any(len(one.runs or ()) > _BRIEF_RUNS for one in group)
        # Someone who tries wordings in staging also makes many variants of an instruction.
        witnesses = [one for one in variants if one.in_production or not varies_instructions]
        if len(witnesses) >= _VARIANTS_NEEDED[varies_instructions + lasted]:
            return variants
    return []


def _is_variant(template: Template, common: Template) -> bool:
    """An instruction that has stood through many runs, or while other text varied, is no filling of a slot."""
    proven = template.runs is None or bool(template.slots)
    dropped = set(template.fixed).difference(common.fixed)
    if proven and (not common.fixed or any(map(instructs, dropped))):
        return False
    return common.fits(template.fixed)


def merged(templates: Sequence[Template]) -> Template:
    """A template that all their prompts fit. It has no name and no runs."""
    fixed = set(templates[0].fixed).intersection(*(one.fixed for one in templates))
    slots: dict[int, bool] = {}
    openings: dict[int, set[int]] = {}
    for template in templates:
        for after, sentence in _placed((_START, *template.fixed), fixed | {_START}):
            if sentence != after:
                slots[after] = slots.get(after, False) or instructs(sentence)
                openings.setdefault(after, set()).add(opening_of(sentence))
            if sentence in template.slots:
                slots[after] = slots.get(after, False) or template.slots[sentence]
                openings.setdefault(after, set()).add(template.openings.get(sentence, _ANY))
    return Template(
        "",
        tuple(sentence for sentence in templates[0].fixed if sentence in fixed),
        slots,
        openings={
            after: min(seen) for after, seen in openings.items() if len(seen) == 1 and _ANY not in seen
        },
    )


def _placed(outline: Outline, fixed: set[int]) -> list[tuple[int, int]]:
    """Pairs each sentence with the last fixed sentence up to it, which may be itself."""
    after = _START
    return [(after := sentence if sentence in fixed else after, sentence) for sentence in outline]
