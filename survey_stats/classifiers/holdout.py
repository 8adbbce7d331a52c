"""The test set: given, or set aside; and the check that it is not the training set again."""

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple, TypeAlias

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


class HeldOut(NamedTuple):
    """The test set."""

    cases: Cases
    sample: Sample


def _beyond_chance(count: int, rows: int, chance: float) -> bool:
    """A binomial test. The chance is only an estimate, so it is more than doubled."""
    return bool(stats.binom.sf(count - 1, rows, min(2 * chance + 0.002, 1)) < 1e-6)


def _repeats(train: pd.DataFrame, test: pd.DataFrame, names: Sequence[str]) -> int:
    """How many test rows are training rows on these columns, if chance cannot explain that."""
    both = pd.concat([train[names], test[names]], ignore_index=True)
    codes = pd.DataFrame({name: frames.as_answers(both[name]).codes for name in names})
    pattern = pd.Series(kinds(codes)[0])
    in_train = pattern[: len(train)]
    in_test = pattern[len(train) :]

    same_answers = int(in_test.isin(in_train).sum())
    if _beyond_chance(same_answers, len(test), chance=in_train.duplicated(keep=False).mean()):
        return same_answers

    # Where many respondents answer alike, copies still show by sharing their index too.
    train_keys = pd.MultiIndex.from_arrays([train.index.to_flat_index(), in_train])
    test_keys = pd.MultiIndex.from_arrays([test.index.to_flat_index(), in_test])
    same_index = int(test_keys.isin(train_keys).sum())
    chance = np.sum(in_train.value_counts(normalize=True) ** 2)
    return same_index if _beyond_chance(same_index, len(test), chance) else 0


def _clusters(rows: pd.DataFrame, sampling: Sampling) -> set[tuple[str, ...]]:
    """Their numbers may start again in each stratum."""
    names = [name for name in (sampling.strata, sampling.cluster) if name in rows.columns]
    answers = pd.DataFrame({name: frames.as_answers(rows[name]) for name in names})
    distinct = answers.dropna().drop_duplicates().itertuples(index=False)
    return {tuple(map(answer_key, unit)) for unit in distinct}


def _check_apart(
    formula: str, train: pd.DataFrame, test: pd.DataFrame, *, sampling: Sampling, may_repeat: bool
) -> None:
    """Refuse shared clusters and, if the test rows ``may_repeat`` training rows, such copies."""
    [parsed] = SurveyDesign(train, sampling).read_formulas([formula])
    in_formula = [*parsed.outcome_columns, *parsed.predictor_columns]
    train = frames.respelt(train, [*in_formula, *sampling.columns])
    test = frames.respelt(test, [*in_formula, *sampling.columns])
    unambiguous = train.columns[~train.columns.duplicated(keep=False)]
    shared = list(unambiguous.intersection(test.columns))
    used = [name for name in shared if name in in_formula]
    if may_repeat and used and len(train) and len(test):
        complete = (train.dropna(subset=used), test.dropna(subset=used))
        if count := _repeats(*complete, shared) or _repeats(*complete, used):
            raise DataError(
                f"{count:,} of the test rows are also training rows, so scores on them would "
                "flatter the models. Take them out of the training data."
            )
    if sampling.cluster not in shared:
        return
    if both := _clusters(train, sampling) & _clusters(test, sampling):
        raise DataError(
            f"{len(both):,} clusters of {sampling.cluster!r} are in both the training rows and the "
            "test set. Keep each on one side, or renumber them if they are different units. To "
            "score the same clusters at a later time, leave cluster= out."
        )


def _random_share(problem: ClassificationProblem, share: float) -> Mask:
    """A unit with a level that training would otherwise lack stays in training."""
    cases = problem.cases
    training = cases.training(1 - share, problem.stream("test")).copy()
    for name in problem.model_matrix.variables:
        column = cases.data[name]
        is_factor = usage(name, [problem.model_matrix], cases.data).kind == "levels"
        if is_factor and column.nunique() < len(cases) / 2:
            has_new_level = ~column.isin(column[training])
            training |= np.isin(cases.units, cases.units[has_new_level])
    return ~training


def set_aside(
    formula: str, design: SurveyDesign, test: TestRows, *, seed: int
) -> tuple[SurveyDesign, SurveyDesign | None]:
    """The training rows and the test rows."""
    data = design.data
    sampling = design.sampling
    if test is None:
        return design, None
    if isinstance(test, SurveyDesign) or hasattr(test, "columns"):
        if not isinstance(test, SurveyDesign):
            test = SurveyDesign(frames.as_frame(test, "The test set"), sampling)
        _check_apart(
            formula, data[design.kept], test.data[test.kept], sampling=sampling, may_repeat=True
        )
        return design, test
    if isinstance(test, str):
        aside = screened_filter(test, data).to_numpy(dtype=bool, na_value=False)
        training = data[design.kept & ~aside]
        testing = data[design.kept & aside]
        _check_apart(formula, training, testing, sampling=sampling, may_repeat=False)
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


def held_out(problem: ClassificationProblem, test: SurveyDesign) -> HeldOut:
    try:
        sample = test.sample([problem.model_matrix.formula])
        cases = Cases.of(
            sample,
            model_matrix=problem.model_matrix,
            classes=problem.classes,
            scales=problem.scales,
        )
        problem.model_matrix.build(cases.data)
    except SurveyStatsError as error:
        raise DataError(f"In the test set: {error}") from None
    if len(cases) < limits.FEWEST_ROWS or not np.ptp(cases.y) or not np.ptp(cases.units):
        raise DataError(
            f"The test set has {len(cases):,} usable rows. It needs {limits.FEWEST_ROWS}, with "
            "more than one outcome and, if there are clusters, more than one of those."
        )
    return HeldOut(cases, sample)
