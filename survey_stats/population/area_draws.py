"""Each area's share or mean, as a whole distribution of draws."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, listing
from survey_stats.core.settings import settings
from survey_stats.display.result import Result
from survey_stats.display.table import Row, Span
from survey_stats.estimation.uncertainty import summarise_draws
from survey_stats.models.units import Unit
from survey_stats.population.area_figures import AreaFigures
from survey_stats.population.method import Method
from survey_stats.population.population import Population
from survey_stats.population.printing import estimate_cells
from survey_stats.population.sums import Sums

Areas = object | Sequence[object] | None
_MOST_ROWS = 40
_AT_EACH_END = 10


class ShownAreas(NamedTuple):
    positions: list[int]
    remark: str
    """What a title must add, if these are not all that were asked for."""


def side_by_side(draws: Mapping[str, Floats], level: float) -> pd.DataFrame:
    """A row for each area, with columns such as ``Name: estimate``. Draws are areas by draws."""
    parts = [summarise_draws(own.T, level).add_prefix(f"{name}: ") for name, own in draws.items()]
    return pd.concat(parts, axis=1)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class AreaDraws(Result):
    """The draws themselves. `Estimates` adds the questions that can be asked of them."""

    population: Population
    method: Method
    sums: Sums
    _survey: pd.DataFrame | None
    """As `Respondents.by_area` gives it."""

    @property
    def event(self) -> str:
        """What is estimated, in words."""
        return self.method.event

    @property
    def unit(self) -> Unit:
        return self.method.exposure.unit

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that an estimate can be."""
        return (0, 1) if self.unit.is_share else self.method.quantity.link.bounds

    @property
    def area_sd(self) -> float | None:
        """The variation between areas, if it was assumed."""
        return self.method.area_sd

    @property
    def unmatched(self) -> tuple[str, ...]:
        """The survey's areas that the population does not have."""
        return self.method.unmatched

    @property
    def slope(self) -> float | None:
        """What the fit's index was multiplied by, so that place effects shrink no contrast."""
        return self.method.slope

    def means(self, scenario: int = 0, group: int = 0) -> Floats:
        """Areas by draws; NaN where an area has nobody in the group. A share is a mean too."""
        means = self.sums.means(scenario, group)
        if self.unit.is_share:
            means.clip(0, 1, out=means)
        return means

    def _only(self, positions: Sequence[int]) -> Self:
        """The draws of a few areas, whose positions are in order, for work that needs no others."""
        chosen = np.zeros_like(self.population.chosen)
        chosen[np.flatnonzero(self.population.chosen)[positions]] = True
        return replace(
            self,
            population=replace(self.population, chosen=chosen),
            sums=self.sums.of_areas(np.array(positions)),
            _survey=None if self._survey is None else self._survey.iloc[positions],
        )

    @cached_property
    def _baseline(self) -> Floats:
        return self.means()

    def per_head(self, scenario: int = 0) -> Floats:
        """The outcome's total in each area, over its number of people: areas by draws."""
        outcome = self.sums.outcome[scenario, 0]
        if self.unit.is_share and not self.method.quantity.link.is_distribution:
            return np.clip(outcome, 0, self.sums.people[scenario, 0])
        return np.asarray(outcome)

    @property
    def draws(self) -> pd.DataFrame:
        """One row per draw and one column per area."""
        table = pd.DataFrame(self._baseline.T.copy(), columns=self.population.names.index)
        return table.rename_axis("draw")

    def positions(self, areas: Areas = None) -> list[int]:
        if not (found := self.population.positions(areas)):
            raise OptionError("Name at least one area.")
        return found

    def __getitem__(self, area: object) -> pd.Series:
        [a] = self.positions([area])
        return pd.Series(self._baseline[a].copy(), name=self.population.names.iloc[a])

    @property
    def respondents(self) -> np.ndarray | None:
        """How many each area has, if the survey says where they live."""
        return None if self._survey is None else self._survey["respondents"].to_numpy()

    @property
    def direct(self) -> pd.Series:
        """The survey's own weighted figure in each area that has enough respondents to show it."""
        index = self.population.names.index
        if self._survey is None or not self.method.exposure.is_comparable:
            return pd.Series(np.nan, index)
        has_enough = self._survey["answers"] >= settings.min_cell
        return self._survey["mean"].where(has_enough).set_axis(index)

    def notes(self) -> list[str]:
        """How the estimates were made, and which areas rest on no respondents."""
        draws = self._baseline.shape[1]
        notes = [f"Means and central intervals of {draws:,} draws.", *self.method.notes]
        if self.respondents is not None and (unsampled := self.respondents == 0).any():
            notes.append(
                f"{unsampled.sum():,} of {len(self.population):,} areas have no respondents, and "
                "rest on their people and on other places: "
                f"{listing(self.population.names[unsampled], 3)}."
            )
        if self.unmatched:
            notes.append(
                f"{len(self.unmatched):,} of the survey's areas are not in the population, but "
                f"still inform the model: {listing(self.unmatched, 5)}."
            )
        return notes

    def shown(self, areas: Areas, order: Floats | None = None) -> ShownAreas:
        """The named areas; or else all, lowest first, or only both ends if they are many."""
        if areas is not None:
            return ShownAreas(self.positions(areas), "")
        if order is None:
            order = self._baseline.mean(axis=1)
        ranked = np.argsort(order, kind="stable").tolist()
        if len(ranked) <= _MOST_ROWS:
            return ShownAreas(ranked, "")
        return ShownAreas(
            ranked[:_AT_EACH_END] + ranked[-_AT_EACH_END:],
            f" (the lowest and highest {_AT_EACH_END} of {len(ranked):,} areas)",
        )

    def interval_column(self, shown: ShownAreas, level: float) -> list[str]:
        """Some areas' estimates, with their intervals in parentheses."""
        figures = summarise_draws(self._baseline[shown.positions].T, level)
        cells = (estimate_cells(row, self.unit) for row in figures.itertuples())
        return [f"{estimate} ({ends})" if estimate else "" for estimate, ends in cells]

    def rows_of(self, shown: ShownAreas, columns: Iterable[Sequence[str]]) -> list[Row]:
        """Those columns after the areas' names, with a rule between the lowest and the highest."""
        names = self.population.names.iloc[shown.positions]
        rows = []
        for i, cells in enumerate(zip(names, *columns, strict=True)):
            starts_highest = shown.remark and 2 * i == len(names)
            rows.append(Row(cells, "footer" if starts_highest else "plain"))
        return rows

    def _with_wave(self, figures: pd.DataFrame) -> pd.DataFrame:
        waves = self.method.waves
        if waves and waves.column not in figures.columns:
            return figures.assign(**{waves.column: self.method.wave})
        return figures

    def answer(
        self,
        figures: pd.DataFrame,
        *,
        title: str,
        header: Iterable[str],
        rows: Iterable[Row],
        facts: Iterable[str] = (),
        notes: Iterable[str] = (),
        stub: int = 1,
        spans: Sequence[Sequence[Span]] = (),
    ) -> AreaFigures:
        """A question's table, with its figures, which are indexed by the areas' positions."""
        table = self._laid_out(
            title, header, rows, facts=facts, notes=notes, stub=stub, spans=spans
        )
        marked = self._marked(self._with_wave(figures))
        return AreaFigures(table, marked, _population=self.population)
