"""Average predicted probabilities, at chosen values and along curves."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.errors import OptionError, check_choice
from survey_stats.display.cells import level_text
from survey_stats.display.table import Row, Table
from survey_stats.formula.usage import usage
from survey_stats.inference.averages import Averages, value_text
from survey_stats.inference.grid import At, By, Grid, as_fitted
from survey_stats.models.contract import Fit

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

_POINTS = 25


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Averages):
    """The result of `predictions`."""

    def _figures(self, level: float) -> pd.DataFrame:
        if self.across:
            return super()._figures(level)
        return self.fit.uncertainty.summarise_shares(self._realised, level)

    @property
    def title(self) -> str:
        return (
            f"{'Differences in the p' if self.across else 'P'}redicted probability of "
            f"“{self.event}”"
        )

    def summary(self, digits: int = 4) -> Table:
        header, cells = self._cells(digits)
        names = tuple(map(self.fit.sample.provenance.label, self.conditions)) or ("",)
        keys = list(zip(*map(self.in_words, self.conditions), strict=True)) or [("Everyone",)]
        rows = (
            Row((*key, *figures), rare=bool(rare))
            for key, figures, shown, rare in zip(keys, cells, self.shown, self.rare, strict=True)
            if shown
        )
        notes = (*self.notes(), *self.fit.error_notes(derived=True))
        return Table(self.title, (*names, *header), tuple(rows), self.caveats, notes, len(names))

    def plot(self, x: str | None = None) -> "Plot":
        """The probability against one column, with a curve for each value of the others.

        By default that is the first column in ``at`` or ``by`` that varies.
        """
        from survey_stats.display import charts

        if not self.conditions:
            raise OptionError("A plot of predictions needs along=, at= or by=.")
        varying = [name for name in self.conditions if self.keys[name].nunique() > 1]
        x = x or (varying or self.conditions)[0]
        check_choice("x", x, self.conditions)
        place = self.keys[x]
        if not frames.is_numeric(place) or place.nunique() < 3 or self._has_levels(x):
            place = self.in_words(x)
        figures = self.figures().set_axis(place.tolist())
        names = np.array(self.condition_names([name for name in varying if name != x]))
        fixed = self.condition_names(
            [name for name in self.conditions if name not in (x, *varying)]
        )
        title = f"{self.title}, with {level_text(self.level)} intervals"
        shown = self._drawn()
        return charts.curves(
            {name: figures[(names == name) & shown] for name in dict.fromkeys(names[shown])},
            self.fit.sample.provenance.label(x),
            title + f" ({fixed[0]})" * bool(fixed[0]),
            self.caveats,
            shares=not self.across,
        )

    def _has_levels(self, name: str) -> bool:
        fit = self.fit
        return (
            name in fit.variables
            and usage(name, fit.model_matrices, fit.sample.data).kind == "levels"
        )


def _along(grid: Grid, name: str) -> Grid:
    """Through a variable's levels, bands or values; if there are many, in even steps."""
    fit, words = grid.fit, {}
    check_choice("along", name, fit.settable)
    column, known = fit.sample.data[name], any(name in d.variables for d in fit.model_matrices)
    if not (known and frames.is_numeric(column)):
        points: Any = frames.as_answers(column).remove_unused_categories().categories
    elif (use := usage(name, fit.model_matrices, fit.sample.data)).kind == "levels":
        points, words = (
            use.examples,
            dict(zip(map(value_text, use.examples), use.levels, strict=True)),
        )
    elif len(points := np.unique(frames.as_floats(column))) > _POINTS:
        digits = 3 - math.floor(math.log10(np.ptp(points))) if (points % 1).any() else 0
        points = np.linspace(points[0], points[-1], _POINTS).round(digits).clip(*points[[0, -1]])
    return replace(grid, at={name: as_fitted(fit, name, points), **grid.at}, words={name: words})


def predictions(
    fit: Fit,
    *,
    outcome: str | None = None,
    at: At = None,
    by: By = None,
    along: str | None = None,
    at_means: bool = False,
    level: float = 0.95,
    as_stata: bool = False,
) -> Predictions:
    """The event's average probability, after giving everyone the same values of some variables.

    Parameters
    ----------
    along
        A variable to run through all its levels, or from its lowest value to its highest.
    outcome, at, by, at_means, level, as_stata
        As for `survey_stats.effects`.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> table = predictions(ss.logit("ready ~ told", survey), at={"told": [0, 1]}).tidy()
    >>> table[["told", "estimate"]].round(6).to_dict("list")
    {'told': [0, 1], 'estimate': [0.25, 0.75]}
    """
    grid = Grid.of(fit, outcome, at, by, at_means, as_stata)
    if along is not None:
        if along in (*grid.at, *grid.by):
            raise OptionError(f"{along!r} is in along=, so leave it out of at= and by=.")
        grid = _along(grid, along)
    shares = grid.ask([(setting,) for setting in grid.settings])
    return Predictions(
        grid, level, grid.keys, shares.reshape(len(shares), -1), grid.respondents, grid.fewest
    )
