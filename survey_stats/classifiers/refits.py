"""A tuned learner trained again: on bootstrap resamples, or without some places."""

from dataclasses import replace

import numpy as np

from survey_stats.classifiers.calibration import Calibration
from survey_stats.classifiers.learners import Learner, LearnerSettings
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.classifiers.trained import Trained
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import (
    ConvergenceError,
    SurveyStatsError,
)

_TRIES = 3


def score_spread(scores: Floats, weights: Floats) -> float:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return float(np.sqrt(np.trace(np.cov(centred, rowvar=False, aweights=weights))))


def bootstrap_refit(
    problem: ClassificationProblem,
    learner: Learner,
    settings: LearnerSettings,
    original: tuple[Floats, float, Floats],
    draw: int,
) -> tuple[Trained, int]:
    """One bootstrap refit, and how many tries failed first.

    A heavy penalty hides how much a learner's strength varies, and calibration puts that strength
    back. So a refit keeps the original's spread of scores, and its slope is learnt again from the
    cross-validated scores under the resample's weights. Its mean moves with the resample's shares.
    """
    unseen, spread, lift = original
    for failures in range(_TRIES):
        [weights] = problem.cases.resampled(problem.stream("bootstrap", draw, failures))
        cases = replace(problem.cases, weights=weights)
        try:
            trained = Trained.of(problem, learner, settings, cases, ("bootstrap", draw, failures))
        except SurveyStatsError as problem_:
            last = problem_
            continue
        scores, found = (
            trained.scores(trained.features.own_rows(problem, cases.data)),
            Calibration.learn(unseen, cases.y, weights),
        )
        found = replace(
            found,
            slope=found.slope * spread / (score_spread(scores, problem.cases.weights) or np.inf),
        )
        shares = lift * trained.shares
        return replace(
            trained, calibration=found.matched(scores, weights, shares / shares.sum())
        ), failures
    raise ConvergenceError(f"A bootstrap refit failed {_TRIES} times running. {last}")


def refit_without(
    problem: ClassificationProblem,
    learner: Learner,
    settings: LearnerSettings,
    calibration: Calibration,
    task: tuple[int, Mask],
) -> Floats | None:
    try:
        trained = Trained.of(
            problem, learner, settings, problem.cases[~task[1]], ("places", task[0])
        )
    except SurveyStatsError:
        return None
    return replace(trained, calibration=calibration).probabilities(problem.cases.data)
