"""A tuned learner trained again: on bootstrap resamples, or without some rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from survey_stats.classifiers.calibration import Calibration
from survey_stats.classifiers.learners import Learner, LearnerSettings
from survey_stats.classifiers.problem import Cases, ClassificationProblem
from survey_stats.classifiers.trained import TrainedLearner
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import ConvergenceError, SurveyStatsError

_TRIES = 3


class BootstrapRefit(NamedTuple):
    model: TrainedLearner
    failures: int
    """How many tries failed first."""


def _score_spread(scores: Floats, weights: Floats) -> float:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return float(np.sqrt(np.trace(np.cov(centred, rowvar=False, aweights=weights))))


@dataclass(frozen=True, kw_only=True)
class OriginalFit:
    """What a bootstrap refit takes over from the fit to the whole sample."""

    cross_validated_scores: Floats
    score_spread: float
    predicted_over_observed: Floats
    """Each class's mean probability, over its share of the rows."""

    @classmethod
    def of(
        cls, trained: TrainedLearner, cases: Cases, cross_validated_scores: Floats
    ) -> "OriginalFit":
        x = trained.features.matrix(cases.data)
        predicted = np.average(trained.calibrated(x), axis=0, weights=cases.weights)
        return cls(
            cross_validated_scores=cross_validated_scores,
            score_spread=_score_spread(trained.scores(x), cases.weights),
            predicted_over_observed=predicted / trained.shares,
        )


def _recalibrated(
    trained: TrainedLearner, problem: ClassificationProblem, weights: Floats, original: OriginalFit
) -> TrainedLearner:
    """A heavy penalty hides how much a learner's strength varies, and calibration puts it back.

    So a refit keeps the original's spread of scores, and its slope is learnt again from the
    cross-validated scores under the resample's weights. Its mean moves with the resample's shares.
    """
    cases = problem.cases
    scores = trained.scores(trained.features.own_rows(problem, cases.data))
    calibration = Calibration.learn(original.cross_validated_scores, cases.y, weights)
    spread = _score_spread(scores, cases.weights)
    slope = calibration.slope * original.score_spread / spread if spread else 0.0
    shares = original.predicted_over_observed * trained.shares
    calibration = replace(calibration, slope=slope).matched(scores, weights, shares / shares.sum())
    return replace(trained, calibration=calibration)


def bootstrap_refit(
    draw: int,
    *,
    problem: ClassificationProblem,
    learner: Learner,
    settings: LearnerSettings,
    original: OriginalFit,
) -> BootstrapRefit:
    for failures in range(_TRIES):
        purpose = ("bootstrap", draw, failures)
        [weights] = problem.cases.resampled(problem.stream(*purpose))
        cases = replace(problem.cases, weights=weights)
        try:
            trained = TrainedLearner.of(problem, learner, settings, cases=cases, purpose=purpose)
        except SurveyStatsError as error:
            last_error = error
        else:
            return BootstrapRefit(_recalibrated(trained, problem, weights, original), failures)
    raise ConvergenceError(f"A bootstrap refit failed {_TRIES} times running. {last_error}")


def trained_without(
    left_out: int,
    *,
    fold: Ints,
    problem: ClassificationProblem,
    learner: Learner,
    settings: LearnerSettings,
    calibration: Calibration,
    purpose: str,
) -> TrainedLearner:
    cases = problem.cases[fold != left_out]
    trained = TrainedLearner.of(
        problem, learner, settings, cases=cases, purpose=(purpose, left_out)
    )
    return replace(trained, calibration=calibration)


def refit_without(
    left_out: int, *, problem: ClassificationProblem, **training: Any
) -> Floats | None:
    """Every row's probabilities from a learner `trained_without` one fold; None if that fails."""
    try:
        trained = trained_without(left_out, problem=problem, purpose="places", **training)
    except SurveyStatsError:
        return None
    return trained.probabilities(problem.cases.data)
