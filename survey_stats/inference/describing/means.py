"""Means, shares, totals and ratios, for everyone or by group."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from survey_stats.core import options
from survey_stats.core.answers import listed
from survey_stats.core.errors import DataError, OptionError, check_choice, check_level
from survey_stats.designs.sampling import Sampling
from survey_stats.inference.describing import intervals
from survey_stats.inference.describing.estimates import Subject, SurveyEstimates
from survey_stats.inference.describing.variables import (
    Describable,
    DescribedSamples,
    DescribedVariable,
    Groups,
    Names,
)
from survey_stats.inference.describing.weighted_totals import (
    Estimated,
    OfTotals,
    estimated,
    means_of,
    of_numbers,
    scores_in_cells,
)


def read_variables(
    people: DescribedSamples, names: Names | None, groups: Groups
) -> list[DescribedVariable]:
    """By default, all but those that make the groups."""
    chosen = people.names(names)
    if names is None:
        chosen = [name for name in chosen if name not in groups.keys] or chosen
    return [DescribedVariable.read(people, name) for name in chosen]


def _each_group(groups: Groups) -> sparse.csr_array:
    return scores_in_cells(np.arange(len(groups)), len(groups))


def _joined(by_variable: Sequence[Sequence[OfTotals]]) -> list[OfTotals]:
    """All the variables together, in each imputation."""
    return [OfTotals.joined(parts) for parts in zip(*by_variable, strict=True)]


def _cluster_notes(found: Estimated) -> list[str]:
    if (found.is_shown & ~found.has_error).any():
        return ["A group that lies within one cluster has no standard error."]
    return []


def _noun(variables: Sequence[DescribedVariable]) -> tuple[str, str]:
    """For one figure, and for the table."""
    are_shares = [variable.is_share for variable in variables]
    if all(are_shares):
        return "Share", "Shares"
    return ("Mean or share", "Means and shares") if any(are_shares) else ("Mean", "Means")


def _described(
    people: DescribedSamples,
    names: Names | None,
    by: Names | None,
    *,
    are_totals: bool,
    interval: str,
    level: float,
) -> SurveyEstimates:
    check_level(level)
    groups = Groups.read(people, by)
    variables = read_variables(people, names, groups)
    each = _joined([means_of(x, people, groups.codes, _each_group(groups)) for x in variables])
    if are_totals:
        each = [replace(figures, below=None) for figures in each]
    found = estimated(each, people)

    sizes = [len(groups) * len(variable.levels) for variable in variables]
    are_shares = np.repeat([variable.is_share for variable in variables], sizes)
    are_positive = np.repeat([variable.bounds[0] == 0 for variable in variables], sizes)
    table = intervals.with_intervals(
        found, are_shares=are_shares, are_positive=are_positive, method=interval, level=level
    )
    transformed = table["estimate"].to_numpy()[are_positive if are_totals else are_shares]
    notes = [*intervals.interval_notes(interval, transformed), *_cluster_notes(found)]
    if are_totals and abs(people.whole_weights.mean() - 1) < 0.25:
        notes.append("The weights add up to about the sample's size, so totals are on that scale.")
    noun, title = ("Total", "Totals") if are_totals else _noun(variables)
    return SurveyEstimates._made(
        people,
        groups,
        found,
        subjects=[[Subject(x.name, x.label, answer) for answer in x.levels] for x in variables],
        table=table,
        noun=noun,
        title=title,
        notes=notes,
        level=level,
    )


@options.taking(Sampling)
def means(
    data: Describable,
    variables: Names | None = None,
    *,
    by: Names | None = None,
    interval: str = "logit",
    level: float = 0.95,
    **design: Any,
) -> SurveyEstimates:
    """Estimate the means of numbers, and the shares of answers, as Stata's ``svy: mean`` does.

    Each variable uses whoever answered it. They, and each group, are a subpopulation of the design.

    Parameters
    ----------
    data
        A frame, a design or imputations; or a fit, for its own rows and design.
    variables
        Columns, or expressions such as ``"factor(region)"`` and ``"age >= 65"``. By default those
        that have labels, or else all.
    by
        The variables whose answers make the groups.
    interval
        For shares: ``"logit"``, or ``"korn-graubard"``, which is more cautious for rare answers.
        ``"wald"`` gives every figure a symmetric interval, which may leave its range.
    level
        Of the intervals.
    **design

    Returns
    -------
    SurveyEstimates
        With ``tidy()`` and ``plot()``. `survey_stats.hypothesis` compares its figures.

    Examples
    --------
    >>> import pandas as pd
    >>> survey = pd.DataFrame({"age": [20, 40] * 5, "w": [3, 1] * 5})
    >>> means(survey, "age", weights="w").tidy()[["estimate", "std_error"]].to_numpy().round(3)
    array([[25. ,  2.5]])
    """
    check_choice("interval", interval, intervals.FOR_SHARES)
    people = DescribedSamples.of(data, design)
    return _described(people, variables, by, are_totals=False, interval=interval, level=level)


@options.taking(Sampling)
def totals(
    data: Describable,
    variables: Names | None = None,
    *,
    by: Names | None = None,
    interval: str = "log",
    level: float = 0.95,
    **design: Any,
) -> SurveyEstimates:
    """Estimate the population's totals of numbers, and how many would give each answer.

    Those who did not answer add nothing, so impute their answers if there are many.

    Parameters
    ----------
    data, variables, by
        As for `survey_stats.means`. The weights must add up to the population.
    interval
        ``"log"`` keeps the total of something that is never negative above zero. ``"wald"`` gives
        Stata's symmetric interval.
    level
        Of the intervals.
    **design

    Returns
    -------
    SurveyEstimates

    Examples
    --------
    >>> import pandas as pd
    >>> survey = pd.DataFrame({"ready": [1, 0] * 5, "w": [300, 100] * 5})
    >>> totals(survey, "ready", weights="w").tidy()["estimate"].tolist()
    [1500.0]
    """
    check_choice("interval", interval, intervals.FOR_TOTALS)
    people = DescribedSamples.of(data, design)
    return _described(people, variables, by, are_totals=True, interval=interval, level=level)


@options.taking(Sampling)
def ratios(
    data: Describable,
    numerators: Names,
    denominator: str,
    *,
    by: Names | None = None,
    level: float = 0.95,
    **design: Any,
) -> SurveyEstimates:
    """Estimate the ratio of two totals, among those who answered both.

    Parameters
    ----------
    data, by
        As for `survey_stats.means`.
    numerators
        One variable or several.
    denominator
        The variable whose total divides theirs.
    level
        Of the intervals.
    **design

    Returns
    -------
    SurveyEstimates
        Each ``variable`` is named as in ``"rent/income"``.

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"rent": [10, 20] * 5, "income": [20, 100] * 5})
    >>> ratios(homes, "rent", "income").tidy()["estimate"].tolist()
    [0.25]
    """
    check_level(level)
    if not isinstance(denominator, str):
        raise OptionError(f"A ratio has one denominator, given by its name; got {denominator!r}.")
    people = DescribedSamples.of(data, design)
    groups = Groups.read(people, by)
    below = DescribedVariable.read(people, denominator)
    above = read_variables(people, listed(numerators), groups)
    per = people.split(below.amounts("A ratio"))
    by_variable = []
    for variable in above:
        amounts = people.split(variable.amounts("A ratio"))
        each = zip(amounts, per, people.split(groups.codes), strict=True)
        by_variable.append([of_numbers(y, own, _each_group(groups), per=x) for y, x, own in each])
    found = estimated(_joined(by_variable), people)
    if found.nobs.any() and not found.has_value.any():
        raise DataError(f"The total of {denominator!r} is zero, so it has no ratio.")

    are_positive = [variable.bounds[0] == below.bounds[0] == 0 for variable in above]
    table = intervals.with_intervals(
        found,
        are_shares=np.zeros(len(found.nobs), dtype=bool),
        are_positive=np.repeat(are_positive, len(groups)),
        method="logit",
        level=level,
    )
    notes = _cluster_notes(found)
    if not found.has_value[found.nobs > 0].all():
        notes.append("A ratio is blank where its denominator is zero.")
    return SurveyEstimates._made(
        people,
        groups,
        found,
        subjects=[[Subject(f"{x.name}/{below.name}", f"{x.label} / {below.label}")] for x in above],
        table=table,
        noun="Ratio",
        title="Ratios of totals",
        notes=notes,
        level=level,
    )
