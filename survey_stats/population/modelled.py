"""Predictors that the population lacks, modelled from the survey given demographics and place."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError, PopulationError, listing, suggestion
from survey_stats.formula import values
from survey_stats.formula.model_matrix import Variable
from survey_stats.models.links import LOGIT
from survey_stats.models.response import Response
from survey_stats.models.specification import Specification
from survey_stats.population.place_effects import Covariates, PlaceEffects, PlaceModel
from survey_stats.population.places import Places
from survey_stats.population.population import Population
from survey_stats.population.supply import Supply, product

_MOST_VALUES, _BANDS = 12, 5
_TIMES = ("wave", "year", "round", "period", "quarter", "month", "week")


def _lacks(name: str, population: Population, reason: str) -> PopulationError:
    known = [*population.variables, *population.areas.columns]
    return PopulationError(
        f"The model uses {name!r}, which the population lacks: it has {listing(known, 20)}. "
        f"{reason}"
    )


def _alike(a: str, b: str) -> bool:
    """As "income" is like "household_income", and "educ" like "education"."""
    short, long = sorted((a, b), key=len)
    within = len(short) > 2 and any(word.startswith(short) for word in re.split(r"[\W_]", long))
    return (
        within or difflib.SequenceMatcher(None, a, b).ratio() > 0.75 or {a, b} == {"sex", "gender"}
    )


def _doubt(name: str, spec: Specification, population: Population) -> str:
    """A reason not to model a variable unasked."""
    spare = [
        x for x in [*population.variables, *population.areas.columns[1:]] if x not in spec.settable
    ]
    near = [x for x in spare if _alike(name.lower(), str(x).lower())]
    column, data = spec.sample.data[name], spec.sample.data
    if name.lower() in _TIMES:
        return f"If it says when people were asked, name it as time={name!r}."
    if near:
        return f"Did you mean {near[0]!r}? Recode that to this name."
    if population.area in data.columns:
        by_area = pd.Series(frames.as_answers(column).codes).groupby(
            frames.as_answers(data[population.area]), observed=True
        )
        if by_area.nunique().max() == 1 and (by_area.size() - 1).sum() >= 30:
            return "It describes areas, so join it to the population."
    return "It has many values, which modelling would cut into five bands." * (
        column.nunique() > _MOST_VALUES
    )


def choose(
    spec: Specification,
    population: Population,
    named: str | Sequence[str] | None,
    time: str | None = None,
) -> list[str]:
    """The variables to model. One that may be a slip must be named."""
    known = {*population.variables, *population.areas.columns, time}
    for name in (name for group in spec.groups for name in group.term.columns if name not in known):
        raise _lacks(name, population, "Add it to the population, or take that group term out.")
    lacking = [name for name in spec.variables if name not in known]
    for name in (name for name in listed(named or []) if name not in lacking):
        raise OptionError(
            f"modelled= has {name!r}, which is not a variable that the population lacks. "
            f"{suggestion(name, lacking)}"
        )
    for name in lacking:
        if name not in listed(named or []) and (doubt := _doubt(name, spec, population)):
            raise _lacks(
                name,
                population,
                f"{doubt} To model it from the survey instead, pass modelled=[{name!r}].",
            )
    return lacking


@dataclass(frozen=True)
class Modelled:
    """One variable's levels, as an axis of the states, and each fitted row's level."""

    axis: pd.DataFrame
    codes: Ints

    @classmethod
    def of(cls, name: str, spec: Specification) -> "Modelled":
        value = spec.variables[name].conform(spec.sample.data[name])
        codes, levels = pd.factorize(value, sort=True)
        if len(levels) > _MOST_VALUES and not values.is_text(value):
            cuts = np.quantile(value, np.arange(1, _BANDS) / _BANDS)
            codes = np.unique(
                np.searchsorted(cuts, value) + np.searchsorted(cuts, value, "right"),
                return_inverse=True,
            )[1]
            levels = np.bincount(codes, value * spec.sample.weights) / np.bincount(
                codes, spec.sample.weights
            )
        return cls(pd.DataFrame({name: levels}), codes)

    @property
    def name(self) -> str:
        return str(self.axis.columns[0])


@dataclass(frozen=True)
class _Coder:
    """A variable as covariates: an indicator per level, or a standard score and its square."""

    name: str
    variable: Variable
    first: int
    centre: float
    spread: float

    @property
    def prior_sd(self) -> list[float]:
        return [1.0] * len(self.variable.levels) or [1.0, 0.3]

    def entries(self, data: pd.DataFrame) -> tuple[Ints, Floats]:
        value = self.variable.conform(data[self.name])
        if self.variable.levels:
            return self.first + value.codes[:, None].astype(np.intp), np.ones((len(data), 1))
        z = (values.numbers(value).clip(*self.variable.span or (0, 1)) - self.centre) / self.spread
        return np.tile([self.first, self.first + 1], (len(data), 1)), np.column_stack(
            [z, (z**2 - 1).clip(None, 8) * bool(self.variable.span)]
        )


def _coders(variables: Mapping[str, Variable], data: pd.DataFrame) -> list[_Coder]:
    found: list[_Coder] = []
    for name, variable in variables.items():
        x = (
            values.numbers(variable.conform(data[name]))
            if variable.span
            else np.array([0.0, 2.0]) - 0.5
        )
        found.append(
            _Coder(
                name,
                variable,
                1 + sum(len(c.prior_sd) for c in found),
                float(x.mean()),
                float(x.std()) or 1.0,
            )
        )
    return found


def _columns(coders: Sequence[_Coder], data: pd.DataFrame) -> Floats:
    """The covariates that this frame has; the intercept's column and the others are zero."""
    x = np.zeros((len(data), 1 + sum(len(coder.prior_sd) for coder in coders)))
    for coder in (coder for coder in coders if coder.name in data.columns):
        np.put_along_axis(x, *coder.entries(data), axis=1)
    return x


@dataclass(frozen=True)
class _Link:
    """One level of a modelled predictor against its later levels."""

    coders: Sequence[_Coder]
    effects: PlaceEffects

    def log_odds(self, variables: pd.DataFrame, places: pd.DataFrame | None = None) -> Floats:
        """The part that comes from these columns, draws by rows."""
        index = self.effects.coefficients @ _columns(self.coders, variables).T
        if places is not None:
            index += self.effects.shift(places)
        return np.asarray(self.effects.attenuation[:, None] * index)


@dataclass(frozen=True)
class Links:
    """The parts of each link's log-odds, as `joint.Chain` describes them."""

    sizes: Ints
    cell: Floats
    earlier: Floats
    area: Floats
    _links: Sequence[_Link]

    @classmethod
    def fit(
        cls,
        modelled: Sequence[Modelled],
        spec: Specification,
        supply: Supply,
        places: Places,
        draws: int,
        seed: int,
    ) -> "Links":
        """Without the areas' part, which `in_areas` adds."""
        sizes, data = np.array([len(one.axis) for one in modelled], dtype=np.intp), spec.sample.data
        count, cells, areas = int(np.sum(sizes - 1)), len(supply.cells), len(supply.areas)
        limits.STORED.check(
            count * draws * (cells + areas), "Modelling these predictors", "Ask for fewer draws."
        )
        cell = np.zeros((draws, count, cells), np.float32)
        earlier = np.zeros((draws, count, math.prod(sizes[:-1])), np.float32)
        given = {
            name: variable
            for name, variable in spec.variables.items()
            if name in supply.cells or name in supply.areas
        }
        factors, subgroup_of_cell = [places.waves.column] if places.waves else [], None
        if (subgroups := places.subgroups) and subgroups.column not in spec.variables:
            factors.append(subgroups.column)
            labels = subgroups.labelled(subgroups.of_state[:cells])
            subgroup_of_cell = pd.DataFrame({subgroups.column: labels})
        links: list[_Link] = []
        for k, one in enumerate(modelled):
            coders, before = _coders(given, data), product([x.axis for x in modelled[:k]])[0]
            x = _columns(coders, data)
            x[:, 0] = 1
            prior_sd = np.array([5.0, *(sd for coder in coders for sd in coder.prior_sd)])
            for level in range(len(one.axis) - 1):
                model = PlaceModel(
                    places=places,
                    sample=spec.sample,
                    y=np.where(one.codes >= level, one.codes == level, np.nan),
                    response=Response.yes_no(LOGIT),
                    covariates=Covariates.independent(x, sd=prior_sd),
                    factors=factors,
                    groups=places.groups,
                )
                link = _Link(coders, model.effects(f"{one.name} {level}", draws, seed))
                intercept = link.effects.attenuation * link.effects.coefficients[:, 0]
                cell[:, len(links)] = intercept[:, None] + link.log_odds(
                    supply.cells, subgroup_of_cell
                )
                earlier[:, len(links), : len(before)] = link.log_odds(before)
                links.append(link)
            given[one.name] = spec.variables[one.name]
        return cls(sizes, cell, earlier, np.zeros((draws, count, 0), np.float32), links)

    def in_areas(self, attributes: pd.DataFrame, named: pd.DataFrame, places: Places) -> "Links":
        """For some areas in one wave: their predictors, and their places."""
        area = np.empty((*self.cell.shape[:2], len(named)), np.float32)
        for k, link in enumerate(self._links):
            area[:, k] = link.log_odds(attributes, named)
            if places.area_sd:
                area[:, k] += places.link.logit_units * places.assumed_shift(
                    named, len(area), link.effects.seed, link.effects.name
                )
        return replace(self, area=area)
