"""What effects and predictions share: their keys, their joint uncertainty, and differences."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError, check_level
from survey_stats.core.provenance import noted
from survey_stats.core.settings import settings
from survey_stats.display.cells import interval, level_text, number, p_value
from survey_stats.display.table import Publishable
from survey_stats.estimation.fit import Fit
from survey_stats.formula import values
from survey_stats.inference.grid import Grid, value_text
from survey_stats.models.quantities import Quantity


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Averages(Publishable):
    fit: Fit
    grid: Grid
    level: float
    keys: pd.DataFrame
    _realised: Floats
    respondents: Ints
    """How many stand behind each estimate."""
    fewest: Ints
    """How many have the rarest level that each estimate sets."""
    across: tuple[str, ...] = ()
    """The columns between whose values these are differences."""

    def __post_init__(self) -> None:
        check_level(self.level)

    @property
    def quantity(self) -> Quantity:
        return self.grid.estimand.quantity

    @property
    def event(self) -> str:
        """What the figures are about."""
        return self.quantity.label

    @property
    def caveats(self) -> tuple[str, ...]:
        return self.fit.caveats

    @property
    def conditions(self) -> list[str]:
        """The ``at`` and ``by`` columns."""
        return [*self.grid.at, *self.grid.by]

    def _figures(self, level: float) -> pd.DataFrame:
        return self.fit.uncertainty.summarise(self._realised, level)

    def tidy(self, level: float | None = None) -> pd.DataFrame:
        """One row per estimate. ``event`` says what it is about."""
        table = pd.concat([self.keys, self._figures(level or self.level)], axis=1)
        return noted(table if "event" in table else table.assign(event=self.event), self.caveats)

    def figures(self, level: float | None = None) -> pd.DataFrame:
        return self._figures(level or self.level)

    @property
    def shown(self) -> np.ndarray:
        """Which rows may go into a table or a plot: not those of very small subgroups."""
        return (self.respondents >= settings.min_cell) | (self.grid.by.shape[1] == 0)

    @property
    def rare(self) -> np.ndarray:
        """Which rows set a level that too few have for a report, or a plot, to show."""
        return self.fewest < settings.min_cell

    def _drawn(self) -> np.ndarray:
        if not (drawn := self.shown & ~self.rare).any():
            raise too_rare_to_draw()
        return np.asarray(drawn)

    def differences(self, across: str | None = None, *, pairwise: bool = False) -> Self:
        """Subtract the estimate at the first value of an ``at`` or ``by`` column from the others.

        Parameters
        ----------
        across
            The column; by default the last that varies.
        pairwise
            Compare every pair of its values.

        Returns
        -------
        Effects or Predictions
            Their errors allow for the estimates' sharing one model.
        """
        across = self.grid.difference_column(across, taken=self.across)
        others = self.keys.drop(columns=across).assign(_all=0)
        first = self.keys[across].iloc[0]
        pairs: list[tuple[int, int]] = []
        for rows in others.groupby(list(others), sort=False).indices.values():
            if pairwise:
                limits.SCENARIOS.check(len(rows) * (len(rows) - 1) // 2, "Comparing all pairs")
                pairs += combinations(rows, 2)
            elif self.keys[across].iloc[rows[0]] == first:
                pairs += [(rows[0], row) for row in rows[1:]]
        if not pairs:
            raise OptionError(f"No two estimates differ in {across!r} alone.")
        a, b = np.array(sorted(pairs, key=lambda pair: pair[::-1])).T
        names = self.in_words(across).to_numpy(dtype=object)
        keys = (
            self.keys.iloc[b]
            .reset_index(drop=True)
            .assign(**{across: names[b] + " vs " + names[a]})
        )
        return replace(
            self,
            keys=keys,
            _realised=self._realised[:, b] - self._realised[:, a],
            respondents=np.minimum(self.respondents[a], self.respondents[b]),
            fewest=np.minimum(self.fewest[a], self.fewest[b]),
            across=(*self.across, across),
        )

    def in_words(self, name: str) -> pd.Series:
        """A column of the keys as readers see it, with No and Yes for 0 and 1."""
        column = self.fit.spec.sample.data[name]
        coded = frames.is_numeric(column) and values.zero_one(frames.as_floats(column)) is not None
        words = {"0": "No", "1": "Yes"} if coded else self.grid.words.get(name, {})
        return self.keys[name].map(lambda value: words.get(text := value_text(value), text))

    def condition_names(self, columns: list[str] | None = None) -> list[str]:
        """Each row's values of these columns, in words."""
        label = self.fit.spec.sample.provenance.label
        names = self.conditions if columns is None else columns
        parts = [f"{label(name)}: " + self.in_words(name) for name in names]
        return list(map("; ".join, zip(*parts, strict=True))) or [""] * len(self.keys)

    def _cells(self, digits: int) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        """The headings and cells of the summary's figures."""
        figures = self.figures()
        tested = "p_value" in figures and bool(figures["p_value"].notna().any())
        header = ("Estimate", f"{level_text(self.level)} interval", self.fit.uncertainty.error_name)
        cells = [
            (
                number(row.estimate, digits),
                interval(number(row.conf_low, digits), number(row.conf_high, digits)),
                number(row.std_error, digits),
                *([p_value(row.p_value)] if tested else []),
            )
            for row in figures.itertuples()
        ]
        return (*header, "p") if tested else header, cells

    def notes(self) -> list[str]:
        notes = self.grid.notes()
        if not self.shown.all():
            notes.append(f"Subgroups of fewer than {settings.min_cell} respondents are not shown.")
        return notes


def too_rare_to_draw() -> OptionError:
    return OptionError(
        f"Fewer than {settings.min_cell} respondents have these levels or their reference, so "
        "nothing is drawn. min_cell sets that number."
    )
