"""Predictors that the population lacks, modelled from the survey given demographics and place."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError, PopulationError, listing, suggestion
from survey_stats.formula import values
from survey_stats.formula.design import Variable
from survey_stats.models.contract import Fit
from survey_stats.models.place_effects import Covariates
from survey_stats.population.places import Places
from survey_stats.population.population import Population
from survey_stats.population.supply import Supply, product

_MOST_VALUES, _BANDS = 12, 5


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


def _doubt(name: str, fit: Fit, population: Population) -> str:
    """A reason not to model a variable unasked."""
    spare = [
        x for x in [*population.variables, *population.areas.columns[1:]] if x not in fit.settable
    ]
    near = [x for x in spare if _alike(name.lower(), str(x).lower())]
    column, data = fit.sample.data[name], fit.sample.data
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


def choose(fit: Fit, population: Population, named: str | Sequence[str] | None) -> list[str]:
    """The variables to model. One that may be a slip must be named."""
    known = {*population.variables, *population.areas.columns}
    for name in (name for group in fit.groups for name in group.term.columns if name not in known):
        raise _lacks(name, population, "Add it to the population, or take that group term out.")
    lacking = [name for name in fit.variables if name not in known]
    for name in (name for name in listed(named or []) if name not in lacking):
        raise OptionError(
            f"modelled= has {name!r}, which is not a variable that the population lacks. "
            f"{suggestion(name, lacking)}"
        )
    for name in lacking:
        if name not in listed(named or []) and (doubt := _doubt(name, fit, population)):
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
    def of(cls, name: str, fit: Fit) -> "Modelled":
        value = fit.variables[name].conform(fit.sample.data[name])
        codes, levels = pd.factorize(value, sort=True)
        if len(levels) > _MOST_VALUES and not values.is_text(value):
            cuts = np.quantile(value, np.arange(1, _BANDS) / _BANDS)
            codes = np.unique(
                np.searchsorted(cuts, value) + np.searchsorted(cuts, value, "right"),
                return_inverse=True,
            )[1]
            levels = np.bincount(codes, value * fit.sample.weights) / np.bincount(
                codes, fit.sample.weights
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


def _index(coders: Sequence[_Coder], coefficients: Floats, data: pd.DataFrame) -> Floats:
    """The part of the log-odds that comes from this frame's columns, draws by rows."""
    x = np.zeros((len(data), coefficients.shape[1]))
    for coder in (coder for coder in coders if coder.name in data.columns):
        np.put_along_axis(x, *coder.entries(data), axis=1)
    return coefficients @ x.T


@dataclass(frozen=True)
class Links:
    """The parts of each link's log-odds, as `joint.Chain` describes them."""

    sizes: Ints
    cell: Floats
    earlier: Floats
    area: Floats

    @classmethod
    def fit(
        cls,
        modelled: Sequence[Modelled],
        fit: Fit,
        supply: Supply,
        places: Places,
        draws: int,
        seed: int,
    ) -> "Links":
        sizes, data = np.array([len(one.axis) for one in modelled], dtype=np.intp), fit.sample.data
        count, cells, areas = int(np.sum(sizes - 1)), len(supply.cells), len(supply.areas)
        limits.STORED.check(
            count * draws * (cells + areas), "Modelling these predictors", "Ask for fewer draws."
        )
        shapes = (cells, math.prod(sizes[:-1]), areas)
        cell, earlier, area = (np.zeros((draws, count, size), np.float32) for size in shapes)
        given = {
            name: v
            for name, v in fit.variables.items()
            if name in supply.cells or name in supply.areas
        }
        link = 0
        for k, one in enumerate(modelled):
            coders, before = (
                _coders(given, data),
                product([other.axis for other in modelled[:k]])[0],
            )
            columns, entries = zip(
                (np.zeros((fit.nobs, 1), np.intp), np.ones((fit.nobs, 1))),
                *(c.entries(data) for c in coders),
                strict=True,
            )
            prior_sd = np.array([5.0, *(sd for coder in coders for sd in coder.prior_sd)])
            x = Covariates(np.hstack(columns), np.hstack(entries), 0 * prior_sd, prior_sd)
            for level in range(len(one.axis) - 1):
                y = np.where(one.codes >= level, one.codes == level, np.nan)
                effects = places.effects(
                    f"{one.name} {level}", x, y, fit.sample.unit_weights, places.groups, draws, seed
                )
                b = effects.coefficients
                cell[:, link] = b[:, :1] + _index(coders, b, supply.cells)
                earlier[:, link, : len(before)] = _index(coders, b, before)
                area[:, link] = _index(coders, b, supply.areas) + places.shift(effects, draws, seed)
                link += 1
            given[one.name] = fit.variables[one.name]
        return cls(sizes, cell, earlier, area)
