"""Whether fits share their rows and outcomes, and the rows that several models can all use."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Ints, Mask
from survey_stats.core.errors import OptionError, listing
from survey_stats.designs.imputations import Imputations
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import Data, SurveyDesign, as_design
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.formula.terms import Formula
from survey_stats.models.regression import Regression, read_formulas
from survey_stats.models.specification import Specification

_REMEDY = "Fit them all on ss.common_sample(data, formulas)."


class Alignment(NamedTuple):
    """The order of a model's rows and equations that matches another's."""

    rows: Ints
    equations: list[int]


def _same_values(a: pd.Series, b: pd.Series) -> bool:
    if a.reset_index(drop=True).equals(b.reset_index(drop=True)):
        return True
    texts = [frames.as_answers(column).astype(object).astype(str) for column in (a, b)]
    return bool(np.array_equal(*texts))


def _same_respondents(first: Regression, others: pd.DataFrame) -> bool:
    ours = first.sample.data
    shared = ours.columns.intersection(others.columns).difference(first.outcomes)
    alike = (_same_values(ours[name], others[name]) for name in shared)
    if not ours.index.equals(others.index):
        return all(alike)
    # A predictor may have been recoded in place. Equal outcomes show the rows to be the same,
    # unless they are sorted.
    is_unsorted = np.count_nonzero(np.diff(first.y)) > 20
    return bool(is_unsorted or shared.empty or any(alike))


def _row_order(ours: pd.Index, theirs: pd.Index) -> Ints:
    """By the rows' labels if those are the same, and otherwise as they stand."""
    if not ours.equals(theirs) and ours.is_unique and theirs.is_unique and ours.isin(theirs).all():
        return theirs.get_indexer(ours)
    return np.arange(len(ours))


def _align(pair: str, first: Regression, other: Regression) -> Alignment:
    events = [sorted(x.event for x in spec.family.outcomes) for spec in (first, other)]
    different_outcomes = OptionError(
        f"{pair} explain different outcomes ({listing(events[0])}; {listing(events[1])}), so they "
        "cannot be ranked against each other."
    )
    if first.nobs != other.nobs:
        if sorted(first.outcomes) != sorted(other.outcomes):
            raise different_outcomes
        missing = first.sample.missing
        missing_in_one = missing.keys() ^ other.sample.missing.keys()
        lost = listing(missing_in_one or missing)
        raise OptionError(
            f"{pair} use different rows ({first.nobs:,} and {other.nobs:,}; columns with missing "
            f"values: {lost}), so they cannot be ranked against each other. {_REMEDY}"
        )
    rows = _row_order(first.sample.data.index, other.sample.data.index)
    matches = [
        [k for k, y in enumerate(other.y.take(rows, axis=1)) if np.array_equal(y, wanted)]
        for wanted in first.y
    ]
    same_outcomes = all(matches) and len(first.y) == len(other.y)
    if not same_outcomes and events[0] != events[1]:
        raise different_outcomes
    is_in_order = np.array_equal(rows, np.arange(len(rows)))
    others = other.sample.data if is_in_order else other.sample.data.iloc[rows]
    if not (same_outcomes and _same_respondents(first, others)):
        raise OptionError(f"{pair} use as many rows, but not the same ones. {_REMEDY}")
    if not np.allclose(first.sample.unit_weights, other.sample.unit_weights[rows], rtol=1e-6):
        raise OptionError(f"{pair} have different weights, so their likelihoods differ in kind.")
    if first.family.is_continuous != other.family.is_continuous:
        raise OptionError(
            f"{pair} have likelihoods that differ in kind: one is a density, and the other a "
            "probability. They cannot be ranked against each other."
        )
    roles = other.family.equations
    equations = [k for [place, *_] in matches for k, x in enumerate(roles) if x.formula == place]
    return Alignment(rows=rows, equations=equations)


def _is_same_partition(a: Ints, b: Ints) -> bool:
    return bool(np.array_equal(pd.factorize(a)[0], pd.factorize(b)[0]))


def _same_design(first: Sample, other: Sample, rows: Ints) -> bool:
    ours, theirs = first.units, other.units
    units = theirs.of_row[rows]
    methods = {x.sampling.method for x in (first, other)}
    return (
        (len(methods) == 1 or methods == {"classical", "robust"})
        and first.sampling.lonely_rule == other.sampling.lonely_rule
        and first.sampling.replication == other.sampling.replication
        and first.sampling.raking == other.sampling.raking
        and first.sampling.fpc == other.sampling.fpc
        and first.sampling.clusters[1:] == other.sampling.clusters[1:]
        and ours.cluster_counts == theirs.cluster_counts
        and _is_same_partition(ours.of_row, units)
        and _is_same_partition(ours.stratum[ours.of_row], theirs.stratum[units])
        and np.allclose(first.unit_weights, other.unit_weights[rows], rtol=1e-6)
    )


def matching_rows(pair: str, first: Specification, other: Specification) -> Ints:
    """The order of a model's rows that matches another's. Their outcomes may differ.

    Models of other respondents, or under another design, are an error.
    """
    if first.nobs != other.nobs:
        raise OptionError(
            f"{pair} use different rows ({first.nobs:,} and {other.nobs:,}). {_REMEDY}"
        )
    ours, theirs = first.sample.data, other.sample.data
    rows = _row_order(ours.index, theirs.index)
    used = dict.fromkeys([*first.columns, *other.columns])
    shared = [name for name in used if name in ours and name in theirs]
    differing = [name for name in shared if not _same_values(ours[name], theirs[name].iloc[rows])]
    if differing or not shared:
        evidence = f"they differ in {listing(differing)}" if shared else "they share no column"
        raise OptionError(f"{pair} use as many rows, but not the same ones: {evidence}. {_REMEDY}")
    if not _same_design(first.sample, other.sample, rows):
        raise OptionError(
            f"{pair} differ in their weights, clusters, strata or vce. Fit them under one design."
        )
    return rows


def align_samples(specs: Mapping[str, Regression]) -> dict[str, Alignment]:
    """Each model's alignment with the first.

    Models of other outcomes, rows or weights have likelihoods that cannot be compared.
    """
    first_name, first = next(iter(specs.items()))
    return {name: _align(f"{first_name!r} and {name!r}", first, x) for name, x in specs.items()}


def common_sample(
    data: Data | Imputations,
    formulas: str | Iterable[str | Sequence[str] | RegressionFit],
    *,
    subpop: str | None = None,
) -> Any:
    """Keep the rows that every one of these formulas can use, so that their fits can be compared.

    Parameters
    ----------
    data
        A frame, a survey design, or imputations.
    formulas
        Those of all the models. A model of two formulas may be a list. A fit stands for its own
        formulas, which is how to give a model with selection or an exposure.
    subpop
        That of the models. Rows outside it stay, since they are part of the survey's design.

    Returns
    -------
    DataFrame, SurveyDesign or Imputations
        Whichever was given. Its sample flow records what the missing values cost.

    Examples
    --------
    >>> survey = pd.DataFrame({"y": [0, 1, 1], "a": [1, None, 3], "b": [1, 2, None]})
    >>> len(common_sample(survey, ["y ~ a", "y ~ b"]))
    1
    """
    design = as_design(
        data.designs[0] if isinstance(data, Imputations) else data, {"subpop": subpop}
    )
    parsed: list[Formula] = []
    for model in listed(formulas.values() if isinstance(formulas, Mapping) else formulas):
        if isinstance(model, RegressionFit):
            family = model.spec.family
            parsed += read_formulas(type(family), family.options, model.spec.texts, design)
        else:
            parsed += design.read_formulas(listed(model), offsets=True)
    return usable_by_all(data, parsed, subpop)


def _usable(design: SurveyDesign, parsed: list[Formula]) -> Mask:
    with_groups = [[formula] for formula in parsed if formula.groups]
    return np.asarray(np.all([design.sample(x).rows for x in (parsed, *with_groups)], axis=0))


def usable_by_all(data: Data | Imputations, parsed: list[Formula], subpop: str | None) -> Any:
    """Of imputations, a row that any one cannot use leaves them all."""
    given = data.designs if isinstance(data, Imputations) else [data]
    designs = [as_design(one, {"subpop": subpop}) for one in given]
    lacking = np.any([x.sample([]).rows & ~_usable(x, parsed) for x in designs], axis=0)
    step = "Missing in some model of the set"
    if isinstance(data, SurveyDesign | Imputations):
        return data.without(lacking, step)
    [design] = designs
    if not subpop and ((sample := design.sample(parsed)).rows == ~lacking).all():
        return sample.data
    return design.without(lacking, step).data
