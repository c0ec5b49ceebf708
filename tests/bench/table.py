"""Turns samples into medians with their spread, and those into Markdown."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

from measure import Samples
from plan import SCALES, THREAD_RATIO_TARGET, Configuration, Row, applies

LEGEND = (
    "Each cell is the median over rounds and workers, ± half the interquartile range. Ratios "
    "and added costs compare the same round of two columns."
)


@dataclass(frozen=True)
class Figure:
    median: float
    spread: float | None  # None for a single round
    form: str  # "ratio", "added" or "absolute"
    unit: str

    def __str__(self) -> str:
        digits = 3 if self.form == "ratio" or abs(self.median) < 0.1 else 2
        digits = 1 if abs(self.median) >= 10 else digits
        sign = "+" if self.form == "added" else ""
        spread = "" if self.spread is None else f" ±{self.spread:.{digits}f}"
        return f"{self.median:{sign}.{digits}f}{spread} {self.unit}"


Figures = dict[str, Figure]  # by configuration


def summarise(values: list[float], form: str, unit: str) -> Figure:
    spread = None
    if len(values) > 1:
        lower, _, upper = statistics.quantiles(values, n=4, method="inclusive")
        spread = (upper - lower) / 2
    return Figure(statistics.median(values), spread, form, unit)


def by_round(rounds: list[list[float]], baseline: list[list[float]]) -> list[tuple[float, float]]:
    """Each worker's value, with the median of the baseline's workers in that round."""
    return [
        (value, statistics.median(usual))
        for values, usual in zip(rounds, baseline)
        for value in values
    ]


def figures_of(row: Row, samples: Samples) -> Figures:
    figures, scale, baseline = {}, SCALES[row.unit], samples.get(row.baseline)
    for name, values in samples.items():
        if name == row.baseline or not baseline:
            figures[name] = summarise(
                [v * scale for turn in values for v in turn], "absolute", row.unit
            )
        elif row.against == "ratio":
            ratios = [value / usual for value, usual in by_round(values, baseline)]
            figures[name] = summarise(ratios, "ratio", "×")
        else:
            added = [(value - usual) * scale for value, usual in by_round(values, baseline)]
            figures[name] = summarise(added, "added", row.unit)
    return figures


def thread_ratios(figures: dict[str, Figures]) -> Figures:
    """Each of the 8 threads waits 8 times the wall time that a launch adds."""
    one, eight = figures.get("one_thread", {}), figures.get("eight_threads", {})
    return {
        name: Figure(8 * eight[name].median / one[name].median, None, "ratio", "×")
        for name in one.keys() & eight.keys()
        if one[name].form == eight[name].form == "added" and one[name].median > 0
    }


def verdict(target: float | None, figure: Figure | None) -> str:
    if target is None or figure is None:
        return ""
    return f"{target:g} {figure.unit}: {'met' if figure.median <= target else 'MISSED'}"


def cells_of(row: Row, columns: list[Configuration], figures: Figures) -> list[str]:
    cells = [str(figures.get(c.name, "failed")) if applies(row, c) else "–" for c in columns]
    comparable = row.against == "traced" or row.baseline in figures
    return [row.title, verdict(row.target, figures.get("default") if comparable else None), *cells]


def markdown(rows: list[Row], columns: list[Configuration], figures: dict[str, Figures]) -> str:
    lines = [["", "target, at most", *(column.title for column in columns)]]
    lines.append(["---"] * len(lines[0]))
    ratios = thread_ratios(figures)
    for row in rows:
        lines.append(cells_of(row, columns, figures[row.name]))
        if row.name == "eight_threads" and ratios:
            target = verdict(THREAD_RATIO_TARGET, ratios.get("default"))
            cells = [str(ratios.get(c.name, "–")) if c.traced else "–" for c in columns]
            lines.append(["added time a thread, 8 over 1", target, *cells])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + f"\n{LEGEND}"
