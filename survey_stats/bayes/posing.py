"""From formulas and options to the posterior that they define."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from scipy import linalg

from survey_stats.bayes.priors import choose_priors
from survey_stats.bayes.problem import Problem
from survey_stats.core import frames, limits
from survey_stats.core.errors import DataError, OptionError, listing
from survey_stats.formula.terms import Formula
from survey_stats.models import covariance, weighting
from survey_stats.models.bivariate.system import learn_system
from survey_stats.models.equation import Equation
from survey_stats.models.identification import whitening
from survey_stats.models.links import Link
from survey_stats.models.place_terms import HasPlaces, PlaceOptions, PlaceTerms
from survey_stats.models.sample import Sample, Sampling, read_formulas, select_rows

MODEL_OPTIONS = ("priors", "weights", "cluster", "population")


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _with_places(formula: Formula, terms: PlaceTerms, places: pd.DataFrame) -> str:
    """The formula with the wave, and the place model's group terms, where it lacks them."""
    added, present = [], [set(group.columns) for group in formula.groups]
    if terms.time and terms.time not in formula.predictor_columns:
        added.append(f"factor({_quoted(terms.time)})")
    for group in terms.groups(places):
        if set(group.term.columns) not in present and len(group.levels) > 1:
            added.append(f"(1 | {':'.join(map(_quoted, group.term.columns))})")
    return " + ".join([formula.text, *added])


def with_place_groups(
    equations: Sequence[Equation], terms: PlaceTerms, sample: Sample
) -> tuple[Equation, ...]:
    """The equations, with the place model's own form of each group term that it has."""
    own = {frozenset(group.term.columns): group for group in terms.groups(sample.data)}
    return tuple(
        replace(e, groups=tuple(own.get(frozenset(g.term.columns), g) for g in e.groups))
        for e in equations
    )


def _place_terms(
    population: HasPlaces, formulas: Sequence[Formula], data: pd.DataFrame, options: PlaceOptions
) -> PlaceTerms:
    if not hasattr(population, "place_terms"):
        raise OptionError(f"population= takes an ss.Population; got {type(population).__name__}.")
    predictors = [name for formula in formulas for name in formula.predictor_columns]
    terms = population.place_terms(data, predictors, options)
    if not terms.with_areas or terms.features.area in predictors:
        raise DataError(
            f"population= needs each respondent's {terms.features.area!r}, as a column that is not "
            "a predictor. Without it, fit the model as it is and let ss.simulate add the places."
        )
    return terms


def pose(
    link: Link,
    texts: Sequence[str],
    data: pd.DataFrame,
    *,
    priors: Mapping[str, str] | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    population: HasPlaces | None = None,
    **place_options: Any,
) -> Problem:
    sampling, terms = Sampling(weights=weights, cluster=cluster), None
    data = frames.as_frame(data)
    formulas = read_formulas(texts, data, sampling)
    if population is not None:
        terms = _place_terms(population, formulas, data, PlaceOptions(**place_options))
        places = terms.located(data)
        predictors = [name for formula in formulas for name in formula.predictor_columns]
        standard = places.drop(columns=predictors, errors="ignore").set_axis(data.index)
        data = frames.respelt(data, places.columns).assign(**standard)
        formulas = read_formulas([_with_places(f, terms, places) for f in formulas], data, sampling)
    elif place_options:
        raise OptionError(f"{listing(place_options)} is for a fit that is given population=.")
    sample = select_rows(formulas, data, sampling)
    if cluster:
        covariance.check_units(sample)
    equations, treatment, matrices, y = learn_system(formulas, sample.data)
    groups = [group for equation in equations for group in equation.groups]
    areas = None
    if terms is None:
        coarser = sorted(len(group.levels) for group in groups)[:-1]
        limits.COARSE_GROUPS.check(sum(coarser), "This model", "Use fewer group terms.")
    else:
        equations = with_place_groups(equations, terms, sample)
        areas = frames.as_answers(sample.data[terms.features.area]).codes
    grouping = [name for group in groups for name in group.term.columns]
    parts = [whitening(x, e.model_matrix.names) for x, e in zip(matrices, equations, strict=True)]
    return Problem(
        sample=sample,
        equations=equations,
        treatment=treatment,
        matrices=matrices,
        y=y,
        link=link,
        priors=choose_priors(equations, matrices, sample.unit_weights, link, priors or {}),
        whiten=linalg.block_diag(*parts, *([1] if len(parts) > 1 else [])),
        clusters=weighting.clusters_within(sample, grouping, areas) if groups else None,
        places=terms,
    )
