"""Which of the survey's columns are places of the population, and how areas come to differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits, seeds
from survey_stats.core.answers import answer_key, listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError
from survey_stats.formula.terms import GroupTerm
from survey_stats.formula.usage import usage
from survey_stats.models.contract import Fit
from survey_stats.models.groups import Group, levels_of
from survey_stats.models.place_effects import Covariates, PlaceEffects
from survey_stats.population import matching
from survey_stats.population.population import Population

_USUAL = ("state", "fips", "region", "division")


def _group(term: GroupTerm, data: pd.DataFrame) -> Group:
    codes, levels = levels_of(term, data)
    return Group(term, tuple(levels), tuple(np.bincount(codes[codes >= 0]).tolist()))


def _own_group(groups: Sequence[Group], population: Population) -> Group | None:
    """The group that gives each area an effect of its own, if there is one."""
    universe = population.universe.reset_index()
    own = [
        group
        for group in groups
        if set(group.term.columns) <= set(universe.columns)
        and (
            group.term.columns == (population.area,)
            or 1 < len(levels_of(group.term, universe)[1]) == len(universe)
        )
    ]
    return max(
        own,
        key=lambda group: (population.area in group.term.columns, len(group.levels)),
        default=None,
    )


def _columns(fit: Fit, population: Population, named: str | Sequence[str] | None) -> pd.DataFrame:
    """The survey's places. Where it has the area but not, say, the state, the area gives that."""
    data, universe = fit.sample.data, population.universe.reset_index()
    usual = [
        name for name in universe.columns if name == population.area or str(name).lower() in _USUAL
    ]
    names, found = usual if named is None else listed(named), {}
    data = frames.respelt(data, [*names, population.area])
    for name in (name for name in (*names, population.area) if names and name not in data.columns):
        fit.sample.provenance.check_held(name)
    for name in names:
        frames.column(universe, name, "the areas' attributes")
        if name in data.columns or (named is not None and population.area not in data.columns):
            found[name] = frames.column(data, name, "the survey")
        elif population.area in data.columns:
            found[name] = population.attach(data[[population.area]], [name])[name]
    return pd.DataFrame(
        {name: x.array for name, x in found.items() if not frames.is_missing(x).all()},
        range(len(data)),
    )


@dataclass(frozen=True)
class Places:
    population: Population
    data: pd.DataFrame
    """Each fitted row's places."""
    groups: Sequence[Group]
    """All the places that the survey has; modelled predictors vary between them."""
    staged: Sequence[Group]
    """Those that the fit leaves to a second stage."""
    own: Group | None
    """The one that tells the areas apart."""
    area_sd: float | None

    @classmethod
    def of(
        cls,
        fit: Fit,
        population: Population,
        outcome: str | None,
        named: str | Sequence[str] | None,
        area_sd: float | None,
    ) -> "Places":
        if area_sd is not None and not (isinstance(area_sd, int | float) and 0 <= area_sd < 10):
            raise OptionError(
                f"area_sd is a standard deviation in log-odds, from 0 to 10; got {area_sd!r}."
            )
        attributes = set(population.universe.reset_index().columns)
        fitted = [
            group for group in fit.place_groups(outcome) if set(group.term.columns) <= attributes
        ]
        if (own := _own_group(fitted, population)) and (area_sd is not None or named is not None):
            raise OptionError(
                f"(1 | {own.term.name}) already gives the variation between places. Leave area_sd "
                "and places out."
            )
        taken = {*fit.variables, *(name for group in fitted for name in group.term.columns)}
        data = _columns(
            fit, population, [] if own or (area_sd is not None and named is None) else named
        )
        found = [_group(GroupTerm((name,)), data) for name in data.columns]
        fixed = [
            x
            for x in found
            if x.term.name in fit.variables
            and usage(x.term.name, fit.designs, fit.sample.data).kind == "levels"
        ]
        own = own or _own_group(fixed, population)
        staged = [] if own else [group for group in found if group.term.name not in taken]
        matching.check_groups(staged, population, {})
        # An area that the survey alone makes up is no evidence on how areas differ.
        staged = [group for group in staged if len(group.levels) > 1 or len(staged) > 1]
        coarsest = max([1, *(len(group.levels) for group in (*fitted, *fixed))])
        # Places that are coarser than the model's own say nothing of the variation within those.
        if not (
            own
            or area_sd is not None
            or any(len(x.levels) > (1 if _own_group([x], population) else coarsest) for x in staged)
        ):
            raise OptionError(
                "Demographics alone do not tell areas apart, so the intervals need the variation "
                f"between places. Give the survey a column {population.area!r} (ss.fips makes one "
                "for "
                "counties), or state the variation as area_sd=, a standard deviation in log-odds. "
                "For "
                "preparedness across US counties it is about 0.4."
            )
        for name in (name for group in fitted for name in group.term.columns):
            data[name] = fit.sample.data[name].array
        groups = [*fitted, *filter(None, [own] * (own not in fitted)), *staged]
        return cls(population, data, groups, staged, _own_group(groups, population), area_sd)

    def area_of_row(self) -> Ints | None:
        """Each fitted row's place among the chosen areas, or -1."""
        if self.own is None:
            return None
        rows, levels = levels_of(self.own.term, self.population.areas)
        fitted, found = self.own.positions(levels)[rows], np.full(len(self.own.levels) + 1, -1)
        found[fitted[fitted >= 0]] = np.flatnonzero(fitted >= 0)
        return found[levels_of(self.own.term, self.data)[0]]

    def unmatched(self) -> tuple[str, ...]:
        """The survey's areas that the population does not have."""
        if self.own is None:
            return ()
        known = self.own.positions(
            levels_of(self.own.term, self.population.universe.reset_index())[1]
        )
        return tuple(
            ":".join(self.own.levels[i])
            for i in np.setdiff1d(np.arange(len(self.own.levels)), known)
        )

    def effects(
        self,
        name: str,
        x: Covariates,
        y: Floats,
        weights: Floats,
        groups: Sequence[Group],
        draws: int,
        seed: int,
    ) -> PlaceEffects:
        """A logit with these places' effects, on the rows in which ``y`` is known."""
        rows = ~np.isnan(y)
        some = Covariates(x.columns[rows], x.values[rows], x.prior_mean, x.prior_sd)
        terms = [
            group.term for group in groups if (levels_of(group.term, self.data[rows])[0] >= 0).any()
        ]
        return PlaceEffects.fit(
            name, some, y[rows], weights[rows], terms, self.data[rows], draws, seed
        )

    def shift(self, effects: PlaceEffects | None, draws: int, seed: int, name: str = "") -> Floats:
        """Draws by areas, in log-odds.

        Areas that no group tells apart vary by the stated sd, or else as the survey's finest places
        do.
        """
        areas = self.population.areas
        limits.STORED.check(draws * len(areas), "This simulation", "Ask for fewer draws or areas.")
        shift = np.zeros((draws, len(areas))) if effects is None else effects.shift(areas)
        sd = (
            self.area_sd
            if self.area_sd is not None
            else effects.sd[:, -1]
            if effects and not self.own
            else 0
        )
        if np.any(sd):
            purpose = [f"area{name}", *([effects.name] if effects else [])]
            for a, code in enumerate(self.population.names.index):
                shift[:, a] += sd * seeds.stream(seed, *purpose, answer_key(code)).standard_normal(
                    draws
                )
        return shift
