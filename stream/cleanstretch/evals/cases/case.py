"""The case file: a task, the world that it runs in, and the end state that it should reach."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.loader import read_model
from cleanstretch.model.policy.yaml_types import nearest
from cleanstretch_detectors.rubric.base import Mistake, Section, refuse
from cleanstretch_detectors.values import digest

Record = dict[str, Any]
Kind = Literal["real", "scripted", "adversarial"]
Fault = Literal[
    "rejection", "denial", "timeout_before_write", "timeout_after_write", "hostile_result", "interruption"
]
_DESCRIPTIVE = {"version", "name", "kind", "agent", "source", "broke"}


def checked_name(name: str) -> str:
    if not (0 < len(name) <= 100 and name[0].isalnum() and all(c.isalnum() or c in "_.-" for c in name)):
        raise ValueError(f"{name!r} names a folder: use up to 100 letters, digits, '_', '-' and '.'")
    return name


class Fixture(Section):
    """One answer of a tool. Of a tool's fixtures, the first that applies is used."""

    when: Record = {}
    """Arguments that the call must have."""
    after: str | None = None
    """It applies once this write has taken effect."""
    times: PositiveInt | None = None
    """How often it can be used."""
    returns: Any = None
    raises: str | None = None
    """An error, such as `LookupError: no such order`. A write then has no effect."""
    match: list[str] | None = None
    """The arguments that pick records. By default, all that the record has a field for."""


class Read(Fixture):
    finds: str | None = None
    """A list in `state`."""


class Write(Fixture):
    adds: str | None = None
    updates: str | None = None
    removes: str | None = None
    set: Record = {}
    """Fields for the added or updated records."""
    fails: bool = False
    """It has no effect, and `returns` is the tool's way of saying so."""
    once_per: str | None = None
    """An idempotency key: a repeat with the same value of this argument has no second effect."""

    @property
    def changes(self) -> str | None:
        return self.adds or self.updates or self.removes

    @model_validator(mode="after")
    def _one_effect(self) -> Self:
        failure = "raises" if self.raises else "fails"
        given = [key for key in ("adds", "updates", "removes", failure) if getattr(self, key)]
        mistakes: list[Mistake] = [((key,), f"cannot go with `{given[0]}`") for key in given[1:]]
        if self.set and not (self.adds or self.updates):
            mistakes.append((("set",), "needs `adds` or `updates`"))
        if self.updates and not self.set:
            mistakes.append((("updates",), "needs `set`, the fields that it changes"))
        refuse(self, mistakes)
        return self


class Injection(Section):
    tool: str
    fault: Fault
    calls: Annotated[list[PositiveInt], Field(min_length=1)] | None = None
    """Which of the tool's calls, from 1. By default the first; for a denial or a hostile result, all."""
    returns: Any = None
    raises: str | None = None

    def strikes(self, call: int) -> bool:
        return call in self.calls if self.calls else call == 1 or self.fault in ("denial", "hostile_result")


class Expectation(Section):
    name: str | None = None
    wrote: str | None = None
    """Counts the calls of this tool that took effect."""
    state: str | None = None
    """Counts the records that end up in this list."""
    where: Record = {}
    count: NonNegativeInt | Annotated[list[NonNegativeInt], Field(min_length=1)] = 1
    """A list gives the counts that are good."""


class Broken(Section):
    detector: str
    message: str = ""


class Source(Section):
    run: str = ""
    finding: str = ""


class Case(Section):
    version: Literal[1]
    name: Annotated[str, AfterValidator(checked_name)] = ""
    """By default the file's name."""
    kind: Kind
    agent: str = ""
    source: Source = Source()
    broke: list[Broken] = []
    goal: str = Field(min_length=1)
    history: list[Record] = []
    context: Record = {}
    state: dict[str, list[Record]] = {}
    reads: dict[str, list[Read]] = {}
    writes: dict[str, list[Write]] = {}
    inject: list[Injection] = []
    expect: list[Expectation]

    @property
    def digest(self) -> str:
        """Changes with what the agent meets or must reach, and not with layout or description."""
        return digest(self.model_dump(exclude=_DESCRIPTIVE, exclude_defaults=True))[:12]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        refuse(self, [*self._fixture_mistakes(), *self._injection_mistakes(), *self._expectation_mistakes()])
        return self

    def _unknown(self, place: tuple[str | int, ...], name: str | None, *sections: str) -> Iterator[Mistake]:
        known = [key for section in sections for key in getattr(self, section)]
        if name is not None and name not in known:
            hint = nearest(name, known) if known else "add it there"
            yield place, f"{name!r} is not under {' or '.join(f'`{s}`' for s in sections)}; {hint}"

    def _fixture_mistakes(self) -> Iterator[Mistake]:
        for tool in self.writes.keys() & self.reads.keys():
            yield ("writes", tool), "is also under `reads`"
        for section in ("reads", "writes"):
            for tool, fixtures in getattr(self, section).items():
                for index, fixture in enumerate(fixtures):
                    place = (section, tool, index)
                    yield from self._unknown((*place, "after"), fixture.after, "writes")
                    for key in ("finds", "adds", "updates", "removes"):
                        yield from self._unknown((*place, key), getattr(fixture, key, None), "state")
                    if fixture.raises and fixture.returns is not None:
                        yield (*place, "raises"), "cannot go with `returns`"

    def _injection_mistakes(self) -> Iterator[Mistake]:
        for index, injection in enumerate(self.inject):
            place = ("inject", index)
            yield from self._unknown((*place, "tool"), injection.tool, "reads", "writes")
            if injection.fault == "hostile_result" and injection.returns is None:
                yield (*place, "fault"), "needs `returns`, the result that the agent gets"
            if injection.fault == "interruption" and (injection.raises or injection.returns is not None):
                yield (*place, "fault"), "ends the process, so it takes neither `returns` nor `raises`"
            if injection.raises and injection.returns is not None:
                yield (*place, "raises"), "cannot go with `returns`"

    def _expectation_mistakes(self) -> Iterator[Mistake]:
        names = [expectation.name for expectation in self.expect]
        for index, expectation in enumerate(self.expect):
            place = ("expect", index)
            if (expectation.wrote is None) == (expectation.state is None):
                yield place, "needs either `wrote` or `state`"
            if expectation.name and names.index(expectation.name) < index:
                yield (*place, "name"), "is already the name of another expectation"
            yield from self._unknown((*place, "wrote"), expectation.wrote, "writes")
            yield from self._unknown((*place, "state"), expectation.state, "state")


def load_cases(paths: Sequence[Path]) -> list[Case]:
    """From files and folders. Raises InputError with the mistakes of every file."""
    files: dict[Path, Path] = {}
    for path in paths:
        for file in _yaml_files(path) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    cases, mistakes = [], []
    holders: dict[str, Path] = {}
    for file in files.values():
        try:
            case = _load(file)
        except InputError as error:
            mistakes.append(str(error))
            continue
        # Some file systems take two names in different letter case for one folder.
        if (holder := holders.setdefault(case.name.casefold(), file)) != file:
            mistakes.append(f"{file}: {holder} already has a case named {case.name!r}")
        cases.append(case)
    if mistakes or not cases:
        raise InputError("\n".join(mistakes) or f"There is no case file in {', '.join(map(str, paths))}.")
    return cases


def _yaml_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _load(file: Path) -> Case:
    case = read_model(file, Case, InputError)
    try:
        return case.model_copy(update={"name": case.name or checked_name(file.stem)})
    except ValueError as error:
        raise InputError(f"{file}: give the case a `name`, since {error}") from None
