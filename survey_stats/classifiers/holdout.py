"""The test set: given, or set aside; and the check that it is not the training set again."""

from collections.abc import Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from survey_stats.classifiers.problem import Cases, ClassificationProblem
from survey_stats.core import frames, limits
from survey_stats.core.answers import answer_key
from survey_stats.core.arrays import Mask
from survey_stats.core.errors import DataError, OptionError, SurveyStatsError
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, SurveyDesign
from survey_stats.estimation.evaluation_rows import kinds
from survey_stats.formula.screening import screened_filter
from survey_stats.formula.usage import usage

TestRows: TypeAlias = Data | float | str | None


def _repeats(train: pd.DataFrame, test: pd.DataFrame, names: Sequence[str]) -> int:
    """How many test rows are training rows on these columns, if chance cannot explain that."""
    both = pd.concat([train[names], test[names]], ignore_index=True)
    kind = pd.Series(
        kinds(pd.DataFrame({name: frames.as_answers(both[name]).codes for name in names}))[0]
    )
    ours, theirs = kind[: len(train)], kind[len(train) :]
    placed = [
        pd.MultiIndex.from_arrays([rows.index.to_flat_index(), own])
        for rows, own in ((train, ours), (test, theirs))
    ]
    for count, chance in (
        (theirs.isin(ours).sum(), ours.duplicated(keep=False).mean()),
        (placed[1].isin(placed[0]).sum(), np.sum(ours.value_counts(normalize=True) ** 2)),
    ):
        if stats.binom.sf(count - 1, len(test), min(2 * chance + 0.002, 1)) < 1e-6:
            return int(count)
    return 0


def _clusters(rows: pd.DataFrame, sampling: Sampling) -> set[tuple[str, ...]]:
    """Their numbers may start again in each stratum."""
    names = [name for name in (sampling.strata, sampling.cluster) if name in rows.columns]
    answers = pd.DataFrame({name: frames.as_answers(rows[name]) for name in names})
    distinct = answers.dropna().drop_duplicates().itertuples(index=False)
    return {tuple(map(answer_key, unit)) for unit in distinct}


def _check_apart(
    formula: str, train: pd.DataFrame, test: pd.DataFrame, sampling: Sampling, copies: bool
) -> None:
    [parsed] = SurveyDesign(train, sampling).read_formulas([formula])
    names = [*parsed.outcome_columns, *parsed.predictor_columns, *sampling.columns]
    train, test = frames.respelt(train, names), frames.respelt(test, names)
    shared = list(train.columns[~train.columns.duplicated(keep=False)].intersection(test.columns))
    used = [name for name in shared if name in (*parsed.outcome_columns, *parsed.predictor_columns)]
    for names in (shared, used) if copies and used and len(train) and len(test) else ():
        if count := _repeats(train.dropna(subset=used), test.dropna(subset=used), names):
            raise DataError(
                f"{count:,} of the test rows are also training rows, so scores on them would "
                "flatter the models. Take them out of the training data."
            )
    if sampling.cluster in shared:
        ours, theirs = (_clusters(rows, sampling) for rows in (train, test))
        if both := len(ours & theirs):
            raise DataError(
                f"{both:,} clusters of {sampling.cluster!r} are in both the training rows and the "
                "test set. Keep each on one "
                "side, or renumber them if they are different units. To score the same clusters at "
                "a later time, leave cluster= out."
            )


def _random_share(problem: ClassificationProblem, share: float) -> Mask:
    """A unit with a level that training would otherwise lack stays in training."""
    cases = problem.cases
    training = cases.training(1 - share, problem.stream("test")).copy()
    for name in problem.model_matrix.variables:
        if (
            usage(name, [problem.model_matrix], cases.data).kind == "levels"
            and cases.data[name].nunique() < len(cases) / 2
        ):
            training |= np.isin(
                cases.units, cases.units[~cases.data[name].isin(cases.data[name][training])]
            )
    return ~training


def set_aside(
    formula: str, design: SurveyDesign, test: TestRows, seed: int
) -> tuple[SurveyDesign, SurveyDesign | None]:
    """The training rows and the test rows."""
    data, sampling = design.data, design.sampling
    if test is None:
        return design, None
    if isinstance(test, SurveyDesign) or hasattr(test, "columns"):
        if not isinstance(test, SurveyDesign):
            test = SurveyDesign(frames.as_frame(test, "The test set"), sampling)
        _check_apart(formula, data[design.kept], test.data[test.kept], sampling, copies=True)
        return design, test
    if isinstance(test, str):
        aside = screened_filter(test, data).to_numpy(dtype=bool, na_value=False)
        training, testing = (data[design.kept & rows] for rows in (~aside, aside))
        _check_apart(formula, training, testing, sampling, copies=False)
    elif isinstance(test, Real) and 0 < float(test) < 1:
        problem, sample = ClassificationProblem.of(formula, design, screen=False, seed=seed)
        aside = sample.rows.copy()
        aside[sample.rows] = _random_share(problem, float(test))
    else:
        raise OptionError(
            'test= is a DataFrame, a share such as 0.2, or a condition such as "year == 2019"; '
            f"got {test!r}."
        )
    return design.without(aside, "Set aside for testing"), design.without(~aside, "For training")


def held_out_cases(problem: ClassificationProblem, test: SurveyDesign) -> tuple[Cases, Sample]:
    try:
        sample = test.sample([problem.model_matrix.formula])
        cases = problem.cases_in(sample)
        problem.model_matrix.build(cases.data)
    except SurveyStatsError as problem_:
        raise DataError(f"In the test set: {problem_}") from None
    if len(cases) < limits.FEWEST_ROWS or not np.ptp(cases.y) or not np.ptp(cases.units):
        raise DataError(
            f"The test set has {len(cases):,} usable rows. It needs {limits.FEWEST_ROWS}, with "
            "more "
            "than one outcome and, if there are clusters, more than one of those."
        )
    return cases, sample
