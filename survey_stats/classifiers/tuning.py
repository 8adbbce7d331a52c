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
from survey_stats.classifiers.features import Features
from survey_stats.classifiers.learners import Learner
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.classifiers.trained import TrainedLearner
from survey_stats.core import limits, parallel, reuse
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import OptionError

Folds = tuple[int, ...]
"""The one or two folds that are left out of training."""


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


def _left_out_scores(
    task: tuple[Learner, Folds], *, problem: ClassificationProblem, fold: Ints
) -> Floats:
    """Candidates by left-out rows by classes."""
    learner, left_out = task
    is_left_out = np.isin(fold, left_out)
    cases = problem.cases[~is_left_out]
    training = Features.learn(problem, cases, learner.scaling)
    x = training.features.own_rows(problem, problem.cases.data[is_left_out])
    scores = []
    for settings in learner.candidates:
        model = TrainedLearner.of(
            problem, learner, settings, cases=cases, purpose=left_out, training=training
        )
        try:
            scores.append(model.scores(x))
        except ValueError as error:
            raise OptionError(f"{learner.label} could not predict: {error}") from None
    return np.array(scores)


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
        grids = repr([(name, x.kind, x.scaling, x.candidates) for name, x in learners.items()])
        return [problem.cache_key, grids, fold, metric, nested]

    def run() -> Tree:
        tasks = [(learner, split) for split in splits for learner in learners.values()]
        work = partial(_left_out_scores, problem=problem, fold=fold)
        results = list(parallel.map_fits(work, tasks, "Tuning", progress))
        packed = {}
        with parallel.single_threaded_blas():
            for k, name in enumerate(learners):
                scores = dict(zip(splits, results[k :: len(learners)], strict=True))
                tuning = _tuning(problem, scores, fold=fold, metric=metric, nested=nested)
                packed[name] = tuning.packed()
        return packed

    return {name: Tuning.unpacked(tree) for name, tree in reuse.recall(cache_key, run).items()}
