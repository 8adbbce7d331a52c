"""Choosing settings by cross-validation, and scoring that whole procedure by nesting it.

The inner folds of outer fold i are the other outer folds. A model trained without folds i and j
then serves both, so ten folds need 55 fits for each candidate, not 110.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from survey_stats.classifiers import metrics
from survey_stats.classifiers.calibration import Calibration
from survey_stats.classifiers.learners import Learner
from survey_stats.classifiers.left_out import Folds, left_out_scores
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.core import limits, parallel, reuse
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class ChosenCandidate:
    """The best candidate for some training rows."""

    index: int
    """Its position in the grid."""
    calibration: Calibration
    criteria: Sequence[metrics.Criterion]
    """Of all the candidates."""

    @property
    def criterion(self) -> metrics.Criterion:
        return self.criteria[self.index]


@dataclass(frozen=True, kw_only=True)
class Tuning:
    final: ChosenCandidate
    scores: Floats
    """The final candidate's cross-validated scores, before calibration."""

    # Only nested cross-validation gives the rest.
    by_fold: Sequence[ChosenCandidate] = ()
    """For each fold, the choice made without it."""
    out_of_sample: Floats | None = None
    """Each row's probabilities from a procedure that never saw its fold."""
    without_fold: Floats | None = None
    """The same with each other fold left out as well: folds by rows by classes."""

    def packed(self) -> Tree:
        """The keys are those of saved fits."""
        choices = [
            [x.index, x.calibration.slope, x.calibration.shifts.tolist(), x.criteria]
            for x in (self.final, *self.by_fold)
        ]
        return {
            "choices": choices,
            "scores": self.scores,
            "unseen": self.out_of_sample,
            "without": self.without_fold,
        }

    @classmethod
    def unpacked(cls, tree: Tree) -> "Tuning":
        final, *by_fold = (
            ChosenCandidate(
                index=index,
                calibration=Calibration(slope, np.array(shifts)),
                criteria=[metrics.Criterion(*pair) for pair in criteria],
            )
            for index, slope, shifts, criteria in tree["choices"]
        )
        return cls(
            final=final,
            scores=tree["scores"],
            by_fold=by_fold,
            out_of_sample=tree["unseen"],
            without_fold=tree["without"],
        )


def _choose(
    problem: ClassificationProblem, scores: Floats, *, rows: Mask, metric: str
) -> ChosenCandidate:
    y = problem.cases.y[rows]
    weights = problem.cases.weights[rows]
    calibrations = []
    criteria = []
    for of_candidate in scores:
        calibration = Calibration.learn(of_candidate[rows], y, weights)
        calibrations.append(calibration)
        criteria.append(metrics.criterion(metric, y, calibration(of_candidate[rows]), weights))
    best = criteria.index(max(criteria))
    return ChosenCandidate(best, calibrations[best], criteria)


def _cross_validated(scores: Mapping[Folds, Floats], fold: Ints, without: Folds = ()) -> Floats:
    """Candidates by rows by classes, from models that saw neither a row's fold nor these."""
    candidates, _, classes = scores[(0,)].shape
    gathered = np.zeros((candidates, len(fold), classes))
    for j in range(fold.max() + 1):
        if j not in without:
            left_out = tuple(sorted({*without, j}))
            fold_of_scored = fold[np.isin(fold, left_out)]
            gathered[:, fold == j] = scores[left_out][:, fold_of_scored == j]
    return gathered


def _tuning(
    problem: ClassificationProblem,
    scores: Mapping[Folds, Floats],
    *,
    fold: Ints,
    metric: str,
    nested: bool,
) -> Tuning:
    outer = _cross_validated(scores, fold)
    final = _choose(problem, outer, rows=np.ones(len(fold), bool), metric=metric)
    if not nested:
        return Tuning(final=final, scores=outer[final.index])

    folds = range(fold.max() + 1)
    by_fold = []
    for i in folds:
        inner = _cross_validated(scores, fold, without=(i,))
        by_fold.append(_choose(problem, inner, rows=fold != i, metric=metric))
    without_fold = np.empty((len(folds), *outer.shape[1:]))
    for j in folds:
        inner = _cross_validated(scores, fold, without=(j,))
        for i, chosen in enumerate(by_fold):
            source = outer if i == j else inner
            without_fold[j, fold == i] = chosen.calibration(source[chosen.index, fold == i])
    return Tuning(
        final=final,
        scores=outer[final.index],
        by_fold=by_fold,
        out_of_sample=without_fold[fold, np.arange(len(fold))],
        without_fold=without_fold,
    )


def tune(
    problem: ClassificationProblem,
    learners: Mapping[str, Learner],
    *,
    fold: Ints,
    metric: str,
    nested: bool,
    progress: bool | None,
) -> dict[str, Tuning]:
    folds = range(fold.max() + 1)
    splits: list[Folds] = [(i,) for i in folds]
    candidates = sum(len(learner.candidates) for learner in learners.values())
    stored = candidates * len(fold) * len(problem.classes.levels)
    if nested:
        splits += combinations(folds, 2)
        stored *= len(folds)
    limits.STORED.check(stored, "This tuning", "Use smaller grids, fewer folds, or test=.")

    def cache_key() -> object:
        if not all(learner.kind for learner in learners.values()):
            return None  # The code of a user's own estimator may have changed.
        grids = [(name, x.cache_key) for name, x in learners.items()]
        return [problem.cache_key, grids, fold, metric, nested]

    def run() -> Tree:
        scores = left_out_scores(problem, learners, splits=splits, fold=fold, progress=progress)
        choose = partial(_tuning, problem, fold=fold, metric=metric, nested=nested)
        with parallel.single_threaded_blas():
            return {name: choose(scores[name]).packed() for name in learners}

    return {name: Tuning.unpacked(tree) for name, tree in reuse.recall(cache_key, run).items()}
