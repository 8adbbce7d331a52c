"""One learner, trained on some rows under some settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.classifiers import learners
from survey_stats.classifiers.calibration import Calibration
from survey_stats.classifiers.features import Features
from survey_stats.classifiers.learners import Learner, LearnerSettings
from survey_stats.classifiers.problem import Cases, ClassificationProblem
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import SurveyStatsError

_SMOOTHING = 0.005
"""Added to probabilities before their logs are taken, since a pure leaf is not a certainty."""


@dataclass(frozen=True)
class Trained:
    features: Features
    estimator: Any
    """None if there was nothing to learn from: no input, or one class."""
    present: Ints
    shares: Floats
    calibration: Calibration | None = None

    @classmethod
    def of(
        cls,
        problem: ClassificationProblem,
        learner: Learner,
        settings: LearnerSettings,
        cases: Cases,
        purpose: object,
        inputs: tuple[Features, Floats] | None = None,
    ) -> "Trained":
        """The ``purpose`` names the random stream, so no result depends on the order of work."""
        features, x = inputs or Features.learn(problem, cases, learner.scaling)
        rng, present = problem.stream("training", purpose), np.zeros(0, np.intp)
        estimator = learner.estimator(settings, len(problem.cases), int(rng.integers(2**31)))
        try:
            if x.shape[1]:
                present = learners.train(estimator, x, cases.y, cases.weights, rng)
        except (ValueError, TypeError, SurveyStatsError, np.linalg.LinAlgError) as problem_:
            raise learner.failure(settings, problem_) from None
        totals = np.bincount(cases.y, cases.weights, len(problem.classes.levels))
        return cls(
            features, estimator if len(present) > 1 else None, present, totals / totals.sum()
        )

    def raw_probabilities(self, x: Floats) -> Floats:
        """The estimator's own; or else the softmax of its decision values, or its hard choices."""
        if self.estimator is None:
            return np.tile(self.shares, (len(x), 1))
        p = np.zeros((len(x), len(self.shares)))
        if hasattr(self.estimator, "predict_proba"):
            p[:, self.present] = self.estimator.predict_proba(x)
        elif hasattr(self.estimator, "decision_function"):
            p = special.softmax(self.scores(x), axis=1)
        else:
            p[np.arange(len(x)), self.present[self.estimator.predict(x)]] = 1
        return p

    def scores(self, x: Floats) -> Floats:
        """Rows by classes, on a scale that only calibration gives a meaning."""
        if self.estimator is None:
            return np.zeros((len(x), len(self.shares)))
        if not hasattr(self.estimator, "decision_function"):
            return np.log(self.raw_probabilities(x) + _SMOOTHING)
        own = self.estimator.decision_function(x)
        own = np.column_stack([-own / 2, own / 2]) if own.ndim == 1 else own
        scores = np.repeat(own.min(axis=1, keepdims=True) - 2, len(self.shares), axis=1)
        scores[:, self.present] = own
        return np.asarray(scores)

    def probabilities(self, data: pd.DataFrame) -> Floats:
        """Calibrated, rows by classes; NaN in a row that lacks a predictor."""
        return self.calibrated(self.features.matrix(data))

    def calibrated(self, x: Floats) -> Floats:
        known, p = ~np.isnan(x).any(axis=1), np.full((len(x), len(self.shares)), np.nan)
        if known.any():
            p[known] = self.calibration(self.scores(x[known]))  # type: ignore[misc]
        return p
