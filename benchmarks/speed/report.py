"""What a benchmark returns, and its Markdown."""

from typing import NamedTuple


class Target(NamedTuple):
    measure: str
    value: float
    unit: str
    bound: float
    at_least: bool = False

    @property
    def met(self):
        return self.value >= self.bound if self.at_least else self.value <= self.bound


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list]
    targets: tuple[Target, ...] | list[Target] = ()

    def __str__(self):
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(map(figure, line))} |\n" for line in lines)


def figure(value):
    if isinstance(value, str):
        return value
    whole = isinstance(value, int) or abs(value) >= 100
    return f"{value:,.{0 if whole else 1 if abs(value) >= 10 else 2}f}"


def times(ratio):
    return f"{figure(ratio)}x"


def summary(targets):
    rows = [
        [
            target.measure,
            figure(target.value) + target.unit,
            f"{'at least' if target.at_least else 'at most'} {target.bound:,}{target.unit}",
            "yes" if target.met else "**no**",
        ]
        for target in targets
    ]
    return Table("Targets", ["Measure", "Measured", "Target", "Met"], rows)
