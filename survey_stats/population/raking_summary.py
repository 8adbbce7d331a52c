"""What raking did to a survey: its margins before and after, and the cost in precision."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.settings import settings
from survey_stats.display.cells import fixed, percent
from survey_stats.display.result import Figures
from survey_stats.display.table import Row, Table
from survey_stats.population.raking_targets import RakingTarget

_BLANK = ("",) * 4


class _Level(NamedTuple):
    """Shares are among those who answered."""

    variable: str
    level: str
    respondents: int
    before: float
    after: float
    target: float


def _of_margin(target: RakingTarget, before: Floats, after: Floats) -> list[_Level]:
    count = len(target.levels)
    respondents, *totals = (
        np.bincount(target.of_row, x, count)[:count] for x in (None, before, after)
    )
    shares = (x / x.sum() for x in totals)
    figures = zip(target.levels, respondents, *shares, target.shares, strict=True)
    return [_Level(target.label, *own) for own in figures]


def _level_rows(margin: Sequence[_Level]) -> Iterator[Row]:
    yield Row((margin[0].variable, *_BLANK), "heading")
    for level in margin:
        shares = map(percent, (level.before, level.after, level.target))
        cells = (level.level, fixed(level.respondents), *shares)
        yield Row(cells, "indented", rare=level.respondents < settings.min_cell)


def _weight_rows(before: Floats, after: Floats) -> Iterator[Row]:
    scaled = [weights / weights.mean() for weights in (before, after)]
    design_effects = [np.mean(weights**2) for weights in scaled]
    figures = {
        "Design effect (Kish)": [fixed(x, 2) for x in design_effects],
        "Effective sample size": [fixed(len(before) / x) for x in design_effects],
        "Smallest, over the mean": [fixed(x.min(), 2) for x in scaled],
        "Largest, over the mean": [fixed(x.max(), 2) for x in scaled],
    }
    yield Row(("Weights", *_BLANK), "heading")
    for name, both in figures.items():
        yield Row((name, "", *both, ""), "indented")


def before_and_after(
    targets: Sequence[RakingTarget],
    *,
    before: Floats,
    after: Floats,
    bounds: tuple[float, float] | None,
    caveats: tuple[str, ...],
) -> Figures:
    margins = [_of_margin(target, before, after) for target in targets]
    notes = []
    for target in targets:
        if unknown := np.count_nonzero(target.of_row == len(target.levels)):
            notes.append(
                f"{target.label} is missing for {unknown:,} of the respondents, who keep their "
                "weighted share. Its percentages are among the others."
            )
    if bounds:
        scaled = after / after.mean()
        trimmed = np.isclose(scaled[:, None], bounds, rtol=1e-5, atol=0).any(axis=1).sum()
        low, high = bounds
        limits = f"between {low:g} and {high:g}" if low else f"at most {high:g}"
        notes.append(f"Weights are {limits} times their mean; {trimmed:,} were trimmed to that.")
    table = Table(
        title="The sample before and after raking",
        header=("", "Respondents", "Before", "After", "Population"),
        rows=(*(row for x in margins for row in _level_rows(x)), *_weight_rows(before, after)),
        facts=caveats,
        notes=tuple(notes),
    )
    levels = pd.DataFrame([level for margin in margins for level in margin])
    return Figures(table, levels, caveats=caveats)
