"""Tuning several learners on one formula, and scoring them on rows that they never saw."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.classifiers import holdout, metrics, tuning
from survey_stats.classifiers.calibration import Calibration
from survey_stats.classifiers.fit import ClassifierFit
from survey_stats.classifiers.learners import LEARNERS, Grid, Learner, Models, read_learners
from survey_stats.classifiers.problem import Cases, Problem
from survey_stats.classifiers.race import Race
from survey_stats.classifiers.trained import Trained
from survey_stats.core import limits, parallel, seeds
from survey_stats.core.errors import check_choice
from survey_stats.models.sample import Sample, Sampling
from survey_stats.models.uncertainty import Bootstrap


@dataclass(frozen=True)
class Plan:
    """A call of `classify`, checked."""

    problem: Problem
    sample: Sample
    test: tuple[Cases, Sample] | None
    learners: Mapping[str, Learner]
    folds: int
    metric: str
    bootstraps: int
    progress: bool | None

    @classmethod
    def of(
        cls,
        formula: str,
        data: pd.DataFrame,
        *,
        models: Models = None,
        grids: Mapping[str, Grid] | None = None,
        test: holdout.Test = None,
        folds: int = 10,
        metric: str = "log_loss",
        scaling: str | None = None,
        screen: bool | Mapping[str, float] = False,
        weights: str | None = None,
        cluster: str | None = None,
        bootstraps: int = 100,
        seed: int = seeds.DEFAULT_SEED,
        progress: bool | None = None,
    ) -> "Plan":
        limits.check_count("folds", folds, least=3)
        limits.FOLDS.check(folds, "This cross-validation")
        limits.check_count("bootstraps", bootstraps, least=10)
        limits.REFITS.check(bootstraps, "This bootstrap")
        check_choice("metric", metric, metrics.NAMES)
        learners, sampling = (
            read_learners(models, grids, scaling),
            Sampling(weights=weights, cluster=cluster),
        )
        data, aside = holdout.set_aside(formula, data, test, sampling, seed)
        problem, sample = Problem.of(formula, data, sampling, screen, seed)
        for learner in learners.values():
            learner.check(len(problem.cases))
        cases = None if aside is None else holdout.held_out_cases(problem, aside, sampling)
        return cls(problem, sample, cases, learners, folds, metric, bootstraps, progress)

    def fit(self, learner: Learner, found: tuning.Tuning, refitter: Any) -> ClassifierFit:
        settings, problem = learner.candidates[found.final.best], self.problem
        with parallel.single_threaded():
            trained = Trained.of(problem, learner, settings, problem.cases, "all")
        return ClassifierFit(
            sample=self.sample,
            uncertainty=Bootstrap(self.bootstraps),
            refitter=refitter,
            problem=problem,
            learner=learner,
            metric=self.metric,
            tuning=found,
            trained=replace(trained, calibration=found.final.calibration),
            progress=self.progress,
        )

    def draft(self) -> ClassifierFit:
        """A fit that has learnt nothing, on which later requests can be checked."""
        flat = tuning.Choice(0, Calibration(0, np.zeros(len(self.problem.classes.levels))), ())
        stump = replace(LEARNERS["tree"], grid={"max_depth": [1]})
        return replace(self, bootstraps=2, progress=False).fit(
            stump,
            tuning.Tuning(
                flat, (), np.zeros((len(self.problem.cases), len(flat.calibration.shifts)))
            ),
            None,
        )


def retuned(name: str, formula: str, data: pd.DataFrame, **options: Any) -> ClassifierFit:
    """Tuned afresh on other rows. No scores are wanted, so nothing is nested."""
    plan = Plan.of(formula, data, **options)
    learner = {name: plan.learners[name]}
    fold = plan.problem.cases.folds(plan.folds, plan.problem.stream("folds"))
    found = tuning.tune(plan.problem, learner, fold, plan.metric, False, plan.progress)
    return plan.fit(learner[name], found[name], partial(retuned, name, formula, **options))


def classify(
    formula: str,
    data: pd.DataFrame,
    *,
    models: Models = None,
    grids: Mapping[str, Grid] | None = None,
    test: holdout.Test = None,
    folds: int = 10,
    metric: str = "log_loss",
    scaling: str | None = None,
    screen: bool | Mapping[str, float] = False,
    weights: str | None = None,
    cluster: str | None = None,
    bootstraps: int = 100,
    seed: int = seeds.DEFAULT_SEED,
    progress: bool | None = None,
) -> Race:
    """Tune, calibrate and score classifiers of a yes/no or many-level outcome.

    Parameters
    ----------
    models
        Any of "logistic", "tree", "forest", "xgboost", "svm", "knn" and "network", or scikit-learn
        classifiers; a dict names them. By default all seven.
    grids
        Candidates that replace a model's own, as in ``{"forest": {"max_depth": [4, 8]}}``.
    test
        Rows to score on: a DataFrame, a share to set aside, or a condition. Without it, scores come
        from nested cross-validation.
    folds, metric
        The cross-validation that chooses the settings and the winner, and the score that it goes
        by.
    scaling
        "standard", "minmax" or "none". By default standard, except for trees.
    screen
        Keep only the predictors, or a scale's items, that correlate with the outcome: True, or
        limits such as ``{"p": 0.05, "r": 0.2}``.
    weights, cluster
        Sampling weights, for fitting and scoring; and units that stay whole within folds.
    bootstraps
        How many refits give a fit its uncertainty. They are made when it is first needed.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = ss.examples.preparedness().survey
    >>> race = classify("prepared ~ income + informed + age", survey, models=["logistic", "tree"])
    >>> race.winner, bool(race.tidy()["auc"].min() > 0.7)
    ('logistic', True)
    """
    options: dict[str, Any] = {"models": models, "grids": grids, "folds": folds, "metric": metric}
    options |= {"scaling": scaling, "screen": screen, "weights": weights, "cluster": cluster}
    options |= {"bootstraps": bootstraps, "seed": seed, "progress": progress}
    plan = Plan.of(formula, data, test=test, **options)
    fold = plan.problem.cases.folds(folds, plan.problem.stream("folds"))
    found = tuning.tune(plan.problem, plan.learners, fold, metric, plan.test is None, progress)
    fits = {
        name: plan.fit(learner, found[name], partial(retuned, name, formula, **options))
        for name, learner in plan.learners.items()
    }
    return Race(fits, fold, plan.test)
