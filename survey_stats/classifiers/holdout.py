"""The test set: given, or set aside; and the check that it is not the training set again."""

from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from survey_stats.classifiers.problem import Cases, Problem
from survey_stats.core import frames, limits
from survey_stats.core.errors import DataError, OptionError, SurveyStatsError
from survey_stats.core.provenance import Provenance
from survey_stats.formula.screening import screened_filter
from survey_stats.models.sample import Sample, Sampling, select_rows

Test: TypeAlias = pd.DataFrame | float | str | None


def _repeated_share(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """The share of test rows that are training rows, beyond what like answers would explain."""
    names = train.columns[~train.columns.duplicated(keep=False)].intersection(test.columns)
    both = pd.concat([train[names], test[names]], ignore_index=True)
    kind = pd.util.hash_pandas_object(
        pd.DataFrame({n: frames.as_answers(both[n]).codes for n in names}), index=False
    )
    ours, theirs = kind[: len(train)], kind[len(train) :]
    placed = [
        pd.MultiIndex.from_arrays([rows.index.to_flat_index(), own])
        for rows, own in ((train, ours), (test, theirs))
    ]
    by_chance = float(np.sum(ours.value_counts(normalize=True) ** 2))
    in_place = placed[1].isin(placed[0]).mean() - 3 * by_chance
    return float(max(theirs.isin(ours).mean() - 2 * ours.duplicated(keep=False).mean(), in_place))


def set_aside(
    formula: str, data: pd.DataFrame, test: Test, sampling: Sampling, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The training rows and the test rows."""
    frames.check_frame(data)
    if test is None:
        return data, None
    if isinstance(test, pd.DataFrame):
        if len(test) and len(data) and (share := _repeated_share(data, test)) > 0.2:
            raise DataError(
                f"At least {share:.0%} of the test rows are also training rows, so scores on them "
                "would flatter the models. Take them out of the training data."
            )
        return data, test
    if isinstance(test, str):
        aside = screened_filter(test, data).to_numpy(dtype=bool, na_value=False)
    elif isinstance(test, Real) and 0 < float(test) < 1:
        problem, sample = Problem.of(formula, data, sampling, False, seed)
        aside = sample.rows.copy()
        aside[sample.rows] = ~problem.cases.training(1 - float(test), problem.stream("test"))
    else:
        raise OptionError(
            'test= is a DataFrame, a share such as 0.2, or a condition such as "year == 2019"; '
            f"got {test!r}."
        )
    record = Provenance.of(data).after("Set aside for testing", int(np.sum(~aside)))
    return record.attach(data[~aside]), data[aside]


def held_out_cases(
    problem: Problem, test: pd.DataFrame, sampling: Sampling
) -> tuple[Cases, Sample]:
    try:
        sample = select_rows([problem.design.formula], test, sampling)
        cases = problem.cases_in(sample)
        problem.design.matrix(cases.data)
    except SurveyStatsError as problem_:
        raise DataError(f"In the test set: {problem_}") from None
    if len(cases) < limits.FEWEST_SHOWN or not np.ptp(cases.y) or not np.ptp(cases.units):
        raise DataError(
            f"The test set has {len(cases):,} usable rows. It needs {limits.FEWEST_SHOWN}, with "
            "more "
            "than one outcome and, if there are clusters, more than one of those."
        )
    return cases, sample
