"""Each area's share, as a whole distribution of draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import yes_no
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, check_choice, listing
from survey_stats.core.provenance import Provenance, noted
from survey_stats.core.settings import settings
from survey_stats.data.numerals import tidy_numbers
from survey_stats.display.cells import fixed, interval, level_text, percent
from survey_stats.display.result import Figures
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.uncertainty import summarise_draws
from survey_stats.formula import values
from survey_stats.models.quantities import Quantity
from survey_stats.multilevel.place_terms import Waves
from survey_stats.population import questions, regions
from survey_stats.population.engine import Sums
from survey_stats.population.population import Population
from survey_stats.population.poststratification import Poststratification
from survey_stats.population.scenarios import BASELINE, ShareTarget

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

_ROWS_SHOWN = 40
Areas = object | Sequence[object] | None


@dataclass(frozen=True, kw_only=True)
class Method:
    """What the estimates are of, and how they were made."""

    event: str
    caveats: tuple[str, ...]
    notes: tuple[str, ...]
    record: Provenance
    area_sd: float | None
    unmatched: tuple[str, ...]
    slope: float | None
    scenarios: tuple[str, ...]
    targets: Sequence[ShareTarget]
    by: str | None
    levels: tuple[str, ...]
    fit: Fit
    outcome: str | None
    quantity: Quantity
    seed: int
    waves: Waves | None
    wave: str | None
    among: str = ""
    """The subgroup that the estimates are about, if any."""
    under: str = ""
    """The scenario that they are about, if they are not the baseline."""

    @property
    def level_names(self) -> list[str]:
        coded = yes_no(self.levels)
        return list(self.levels) if coded is None else ["Yes" if x else "No" for x in coded]


def _then(
    in_wave: Callable[[str], "Estimates"], step: Callable[["Estimates"], "Estimates"], wave: str
) -> "Estimates":
    return step(in_wave(wave))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Estimates(Publishable):
    """The result of `simulate`. ``estimates["Miami-Dade County, Florida"]`` is one area's draws."""

    population: Population
    method: Method
    sums: Sums
    _survey: pd.DataFrame | None
    _made: Poststratification | None
    """For the baseline of the areas that were simulated."""
    _in_wave: Callable[[str], "Estimates"]

    @property
    def event(self) -> str:
        return self.method.event

    @property
    def caveats(self) -> tuple[str, ...]:
        return self.method.caveats

    @property
    def area_sd(self) -> float | None:
        return self.method.area_sd

    @property
    def unmatched(self) -> tuple[str, ...]:
        """The survey's areas that the population does not have."""
        return self.method.unmatched

    @property
    def slope(self) -> float | None:
        """What the fit's index was multiplied by, so that place effects shrink no contrast."""
        return self.method.slope

    def shares_in(self, scenario: int = 0, group: int = 0) -> Floats:
        """Areas by draws; NaN where an area has nobody in the group."""
        with np.errstate(invalid="ignore"):
            shares = self.sums.events[scenario, group] / self.sums.people[scenario, group]
        if self.method.quantity.unit.is_share:
            shares.clip(0, 1, out=shares)
        return np.asarray(shares)

    @cached_property
    def _shares(self) -> Floats:
        return self.shares_in()

    @property
    def draws(self) -> pd.DataFrame:
        """One row per draw and one column per area."""
        return pd.DataFrame(self._shares.T.copy(), columns=self.population.names.index).rename_axis(
            "draw"
        )

    def places(self, areas: Areas = None) -> list[int]:
        if not (found := self.population.positions(areas)):
            raise OptionError("Name at least one area.")
        return found

    def __getitem__(self, place: object) -> pd.Series:
        [a] = self.places([place])
        return pd.Series(self._shares[a].copy(), name=self.population.names.iloc[a])

    @property
    def respondents(self) -> np.ndarray | None:
        """How many each area has, if the survey says where they live."""
        return None if self._survey is None else self._survey["respondents"].to_numpy()

    @property
    def direct(self) -> pd.Series:
        """The survey's own weighted share in each area that has enough respondents to show it."""
        index = self.population.names.index
        if self._survey is None:
            return pd.Series(np.nan, index)
        return (
            self._survey["share"]
            .where(self._survey["answers"] >= settings.min_cell)
            .set_axis(index)
        )

    def keyed(self, table: pd.DataFrame, places: Sequence[int] | None = None) -> pd.DataFrame:
        """A table with a row for each of these areas, after their codes and names."""
        areas = self.population.areas.iloc[slice(None) if places is None else places].reset_index(
            drop=True
        )
        if self.method.waves and self.method.waves.column not in table.columns:
            table = table.assign(**{self.method.waves.column: self.method.wave})
        table = noted(table, self.caveats)
        words = [name for name in areas.columns[1:] if not frames.is_numeric(areas[name])]
        naming = [self.population.area, *(name for name in words if name not in table.columns)]
        return pd.concat([areas[naming], table.reset_index(drop=True)], axis=1)

    def _figures(self, level: float, shares: Floats) -> pd.DataFrame:
        table = pd.concat(
            [
                summarise_draws(part.T, level)
                for part in np.split(shares, range(2000, len(shares), 2000))
            ],
            ignore_index=True,
        )
        if self.method.among:
            return table
        if self._survey is not None:
            table["respondents"] = self._survey["respondents"]
        if (totals := self.population.totals) is not None:
            clash = totals.name in (*table.columns, "note")
            table["total" if clash else totals.name] = tidy_numbers(totals.to_numpy())
        return table

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per area, and per ``scenario`` if any: its draws' mean, sd and interval."""
        if len(self.method.scenarios) == 1:
            return self.keyed(self._figures(level, self._shares))
        parts = {name: self.scenario(name).tidy(level) for name in self.method.scenarios}
        return pd.concat(parts, names=["scenario"]).reset_index("scenario").reset_index(drop=True)

    def _part(
        self, scenario: slice, group: slice, method: Method, step: methodcaller
    ) -> "Estimates":
        sums = replace(
            self.sums,
            events=self.sums.events[scenario, group],
            people=self.sums.people[scenario, group],
        )
        first = not (scenario.start or group.start)
        survey = (
            self._survey if first or self._survey is None else self._survey.assign(share=np.nan)
        )
        return replace(
            self,
            method=method,
            sums=sums,
            _survey=survey,
            _made=self._made if first else None,
            _in_wave=partial(_then, self._in_wave, step),
        )

    @property
    def has_trend(self) -> bool:
        return self.method.waves is not None and len(self.method.waves.levels) > 1

    def at(self, wave: object) -> "Estimates":
        """The same estimates in another wave."""
        if (waves := self.method.waves) is None:
            raise OptionError("These estimates have no waves. Name their column as time=.")
        if (place := values.positions(waves.levels, [wave])[0]) < 0:
            check_choice("wave", wave, waves.levels)
        return self._in_wave(waves.levels[place])

    def trend(
        self, start: object = None, end: object = None, areas: Areas = None, level: float = 0.95
    ) -> Figures:
        """Each area's change between two waves, by default from the first to the last."""
        levels = self.method.waves.levels if self.method.waves else [None]
        before = self.at(levels[0] if start is None else start)
        after = self.at(levels[-1] if end is None else end)
        return questions.trend(before, after, areas, level)

    def scenario(self, name: str = BASELINE) -> "Estimates":
        """One scenario's estimates, on the same draws as the others."""
        check_choice("scenario", name, self.method.scenarios)
        k, event = self.method.scenarios.index(name), self.event + f" ({name})" * (name != BASELINE)
        notes = (*self.method.notes, *[questions.ASSOCIATION] * bool(k))
        own = replace(self.method, event=event, notes=notes, scenarios=(BASELINE,), targets=())
        own = replace(own, under=name) if k else own
        return self._part(slice(k, k + 1), slice(None), own, methodcaller("scenario", name))

    def subgroup(self, level: object) -> "Estimates":
        """The estimates among one level of the variable that was given as ``by``."""
        method = self.method
        if method.by is None:
            raise OptionError("Subgroups need by= in ss.simulate.")
        if (g := values.positions(method.levels, [level])[0]) < 0:
            check_choice("level", level, method.levels)
        among = f"{method.record.label(method.by)}: {method.level_names[g]}"
        own = replace(method, event=f"{self.event}, among {among}", by=None, levels=(), among=among)
        return self._part(slice(None), slice(g + 1, g + 2), own, methodcaller("subgroup", level))

    def sum_to(self, by: str | Mapping[str, Sequence[object]] | None = None) -> "Estimates":
        """Add areas up, draw by draw: by an attribute, into named regions, or all together."""
        population, sums, survey, notes = regions.add_up(self, by, self._survey)
        return Estimates(
            population=population,
            method=replace(self.method, notes=(*self.method.notes, *notes)),
            sums=sums,
            _survey=survey,
            _made=None,
            _in_wave=partial(_then, self._in_wave, methodcaller("sum_to", by)),
        )

    def notes(self) -> list[str]:
        """How the estimates were made, and which areas rest on no respondents."""
        notes = [
            f"Means and central intervals of {self._shares.shape[1]:,} draws.",
            *self.method.notes,
        ]
        if (
            self._survey is not None
            and (none := (self._survey["respondents"] == 0).to_numpy()).any()
        ):
            notes.append(
                f"{none.sum():,} of {len(self.population):,} areas have no respondents, and rest "
                "on their people and on other places: "
                f"{listing(self.population.names.index[none], 5)}."
            )
        if self.unmatched:
            notes.append(
                f"{len(self.unmatched):,} of the survey's areas are not in the population, but "
                f"still inform the model: {listing(self.unmatched, 5)}."
            )
        return notes

    def shown(self, areas: Areas, order: Floats | None = None) -> tuple[list[int], str]:
        """The areas that a table shows, and what its title must add if those are not all."""
        if areas is not None:
            return self.places(areas), ""
        ranked = np.argsort(
            self._shares.mean(axis=1) if order is None else order, kind="stable"
        ).tolist()
        if len(ranked) <= _ROWS_SHOWN:
            return ranked, ""
        cut = _ROWS_SHOWN // 4
        return ranked[:cut] + ranked[
            -cut:
        ], f" (the lowest and highest {cut} of {len(ranked):,} areas)"

    def summary(self, level: float = 0.95, areas: Areas = None) -> Table:
        """The estimates of the named areas; by default of all, or the lowest and highest."""
        if len(self.method.scenarios) > 1:
            return self.changes(areas, level).summary()
        (places, cut), table, names = (
            self.shown(areas),
            self._figures(level, self._shares),
            self.population.names,
        )
        rows = [
            Row(
                (
                    names.iloc[a],
                    percent(estimate),
                    interval(percent(low), percent(high), "{} to {}"),
                    *("" if pd.isna(x) else fixed(x) for x in sizes),
                ),
                "footer" if cut and 2 * i == len(places) else "plain",
            )
            for i, (a, estimate, _, low, high, *sizes) in enumerate(table.iloc[places].itertuples())
        ]
        header = (
            "Area",
            "Estimate",
            f"{level_text(level)} interval",
            *(x[:1].upper() + x[1:] for x in table.columns[4:]),
        )
        return Table(
            f"Estimated share: {self.event}{cut}",
            header,
            tuple(rows),
            self.caveats,
            tuple(self.notes()),
        )

    def counts(self, areas: Areas = None, level: float = 0.95) -> Figures:
        """How many people are with and without the event, in the unit of the population's total."""
        return questions.counts(self, areas, level)

    def below(self, threshold: float, areas: Areas = None) -> Figures:
        """The probability that each area's share is under a threshold."""
        return questions.below(self, threshold, areas)

    def ranks(self, areas: Areas = None, level: float = 0.95) -> Figures:
        """Each area's rank among these, the lowest share first, with its interval."""
        return questions.ranks(self, areas, level)

    def differences(self, areas: Sequence[object], level: float = 0.95) -> Figures:
        """The difference between each pair of these areas, draw by draw."""
        return questions.differences(self, areas, level)

    def subgroups(self, areas: Areas = None, level: float = 0.95) -> Figures:
        """Each level of ``by`` within each area."""
        return questions.subgroups(self, areas, level)

    def changes(self, areas: Areas = None, level: float = 0.95) -> Figures:
        """Each scenario's estimate and change from the baseline, beside the shares it sets."""
        return questions.changes(self, areas, level)

    @property
    def has_sources(self) -> bool:
        return self._made is not None

    def _simulated(self, question: str) -> Poststratification:
        if self._made is None:
            raise OptionError(f"{question} for the baseline of the areas that were simulated.")
        return self._made

    def sources(self, areas: Areas = None) -> Figures:
        """Each area's variance from the coefficients, from place, and from modelled predictors."""
        return questions.sources(self, self._simulated("The sources of variance are"), areas)

    @property
    def region(self) -> str | None:
        """The upper level by which `versus_direct` can compare by default, if there is one."""
        if self._made is None or not self.population.is_counted:
            return None
        return self._made.plan.places.region

    def versus_direct(self, by: str | None = None, level: float = 0.95) -> Figures:
        """Each region's estimate beside its own respondents' weighted share."""
        made = self._simulated("The survey's own figures are")
        if (by := by or self.region) is None:
            raise OptionError("Name the attribute that holds the regions, such as by='state'.")
        respondents = made.respondents(self.method.wave, self.method.quantity)
        return questions.versus_direct(self.scenario().sum_to(by), respondents, level)

    def plot(self, areas: Areas = None, level: float = 0.95) -> "Plot":
        """The named areas' densities, with any scenarios over them; or else all areas, ranked."""
        from survey_stats.population import figures

        if areas is None and len(self.population) > 6:
            return figures.ranked_intervals(self.scenario(), (), level)
        return figures.distributions(
            self, list(self.population.names.index[self.places(areas)]), level
        )
