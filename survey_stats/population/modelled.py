"""Which predictors are modelled from the survey, since the population lacks them."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Ints
from survey_stats.core.errors import OptionError, PopulationError, listing, suggestion
from survey_stats.formula import values
from survey_stats.models.specification import Specification
from survey_stats.population.exposure import offset_variables
from survey_stats.population.population import Population

_MOST_VALUES = 12
_BANDS = 5
_FEWEST_REPEATS = 30
"""Of respondents in an area that already has one, for a constant variable to be no accident."""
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
    if len(short) > 2 and any(word.startswith(short) for word in re.split(r"[\W_]", long)):
        return True
    return difflib.SequenceMatcher(None, a, b).ratio() > 0.75 or {a, b} == {"sex", "gender"}


def _describes_areas(column: pd.Series, areas: pd.Series) -> bool:
    codes = pd.Series(frames.as_answers(column).codes)
    by_area = codes.groupby(frames.as_answers(areas), observed=True)
    return bool(by_area.nunique().max() == 1 and (by_area.size() - 1).sum() >= _FEWEST_REPEATS)


def _doubt(name: str, spec: Specification, population: Population) -> str:
    """A reason not to model a variable unasked; empty if there is none."""
    if name in offset_variables(spec):
        return (
            f"It is the model's exposure or offset, so give everyone the same: at={{{name!r}: 1}} "
            "turns a count over an exposure into a rate per unit."
        )
    if name.lower() in _TIMES:
        return f"If it says when people were asked, name it as time={name!r}."
    known = [*population.variables, *population.areas.columns[1:]]
    spare = [x for x in known if x not in spec.settable]
    if near := [x for x in spare if _alike(name.lower(), str(x).lower())]:
        return f"Did you mean {near[0]!r}? Recode that to this name."
    data = spec.sample.data
    if population.area in data.columns and _describes_areas(data[name], data[population.area]):
        return "It describes areas, so join it to the population."
    if data[name].nunique() > _MOST_VALUES:
        return "It has many values, which modelling would cut into five bands."
    return ""


def choose(
    spec: Specification,
    population: Population,
    *,
    named: str | Sequence[str] | None,
    constants: Collection[str | None],
) -> list[str]:
    """The variables to model, apart from constants such as the wave.

    One that may be a slip must be named.
    """
    known = {*population.variables, *population.areas.columns, *constants}
    if groups := [name for name in spec.group_columns if name not in known]:
        raise _lacks(
            groups[0], population, "Add it to the population, or take that group term out."
        )
    lacking = [name for name in spec.variables if name not in known]
    asked = listed(named or [])
    if stray := [name for name in asked if name not in lacking]:
        raise OptionError(
            f"modelled= has {stray[0]!r}, which is not a variable that the population lacks. "
            f"{suggestion(stray[0], lacking)}"
        )
    for name in lacking:
        if name not in asked and (doubt := _doubt(name, spec, population)):
            remedy = f"To model it from the survey instead, pass modelled=[{name!r}]."
            raise _lacks(name, population, f"{doubt} {remedy}")
    return lacking


@dataclass(frozen=True)
class ModelledVariable:
    """One variable's levels, as an axis of the cells, and each fitted row's level."""

    axis: pd.DataFrame
    codes: Ints

    @classmethod
    def of(cls, name: str, spec: Specification) -> "ModelledVariable":
        """A number with many values is cut into bands, each of which stands at its mean."""
        value = spec.variables[name].conform(spec.sample.data[name])
        codes, levels = pd.factorize(value, sort=True)
        if len(levels) > _MOST_VALUES and not values.is_text(value):
            cuts = np.quantile(value, np.arange(1, _BANDS) / _BANDS)
            # A value that ties with a cut gets a band of its own.
            bands = np.searchsorted(cuts, value) + np.searchsorted(cuts, value, "right")
            _, codes = np.unique(bands, return_inverse=True)
            weights = spec.sample.weights
            levels = np.bincount(codes, value * weights) / np.bincount(codes, weights)
        return cls(pd.DataFrame({name: levels}), codes)

    @property
    def name(self) -> str:
        return str(self.axis.columns[0])
