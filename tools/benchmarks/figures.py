"""Measurements, the targets that they are held to, and how both are printed."""

import html
import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Bound = Literal["at most", "under", "at least", "over"]
HOLDS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge, "over": operator.gt}


@dataclass
class Series:
    """The repeats of one measurement."""

    name: str
    unit: str = "s"
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


@dataclass
class Figure:
    """A number that is derived from measurements, and the target that it must meet."""

    name: str
    value: float
    bound: Bound
    target: float

    @property
    def met(self) -> bool:
        return bool(HOLDS[self.bound](self.value, self.target))


@dataclass
class Result:
    """The outcome of one benchmark: what was measured, and the figures that follow from it."""

    work: str
    series: list[Series]
    figures: list[Figure]


def ratio(name: str, first: Series, second: Series, bound: Bound, target: float) -> Figure:
    return Figure(name, first.median / second.median, bound, target)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def as_text(result: Result) -> str:
    lines = [result.work]
    for one in result.series:
        spread = f"{number(min(one.samples))} to {number(max(one.samples))}, n={len(one.samples)}"
        lines.append(f"  {one.name:<52}{number(one.median):>8} {one.unit:<6} ({spread})")
    for figure in result.figures:
        verdict = f"{'met' if figure.met else 'MISSED':<6} ({figure.bound} {figure.target:g})"
        lines.append(f"  = {figure.name:<50}{number(figure.value):>8} {verdict}")
    return "\n".join(lines) + "\n"


def as_json(results: Sequence[Result]) -> list[dict[str, object]]:
    return [
        {
            "name": f"{result.work}: {figure.name}",
            "value": figure.value,
            "target": figure.target,
            "met": figure.met,
            "bound": figure.bound,
            "measured": [vars(one) | {"median": one.median} for one in result.series],
        }
        for result in results
        for figure in result.figures
    ]


def as_chart(results: Sequence[Result], ending: str) -> str:
    """Returns an SVG with a bar for each series whose name ends in `ending`. Each result has its
    own scale.
    """
    left, width, row = 150, 440, 20
    elements, y = [], 4
    for result in results:
        bars = [one for one in result.series if one.name.endswith(ending)]
        if not bars:
            continue
        y += row
        elements.append(f'<text x="8" y="{y}" font-weight="bold">{html.escape(result.work)}</text>')
        for bar in bars:
            y += row
            label = bar.name.removesuffix(ending)
            length = width * bar.median / max(one.median for one in bars)
            colour = "#1f6feb" if label == "uc" else "#afb8c1"
            elements += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{html.escape(label)}</text>',
                f'<rect x="{left}" y="{y - 12}" width="{length:.0f}" height="15" fill="{colour}"/>',
                f'<text x="{left + length + 6:.0f}" y="{y}">{number(bar.median)} {bar.unit}</text>',
            ]
        y += row // 2
    size = f'width="{left + width + 70}" height="{y}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *elements, "</svg>\n"])
