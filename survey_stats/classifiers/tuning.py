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
from survey_stats.classifiers.trained import Trained
from survey_stats.core import limits, parallel, reuse
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import OptionError


@dataclass(frozen=True)
class Choice:
    """The best candidate for some training rows, by its place in the grid."""

    best: int
    calibration: Calibration
    merits: Sequence[tuple[float, float]]

    @property
    def merit(self) -> tuple[float, float]:
        return self.merits[self.best]


@dataclass(frozen=True)
class Tuning:
    final: Choice
    by_fold: Sequence[Choice]
    """For each fold, the choice made without it. Empty if there is a test set."""
    scores: Floats
    """The final candidate's cross-validated scores, before calibration."""
    unseen: Floats | None = None
    """Each row's probabilities from a procedure that never saw its fold."""
    without: Floats | None = None
    """The same with each other fold left out as well: folds by rows by classes."""

    def packed(self) -> Tree:
        choices = [
            [x.best, x.calibration.slope, x.calibration.shifts.tolist(), x.merits]
            for x in (self.final, *self.by_fold)
        ]
        return {
            "choices": choices,
            "scores": self.scores,
            "unseen": self.unseen,
            "without": self.without,
        }

    @classmethod
    def unpacked(cls, tree: Tree) -> "Tuning":
        final, *by_fold = (
            Choice(best, Calibration(slope, np.array(shifts)), [(a, b) for a, b in merits])
            for best, slope, shifts, merits in tree["choices"]
        )
        return cls(final, by_fold, tree["scores"], tree["unseen"], tree["without"])


def _left_out_scores(
    problem: ClassificationProblem, fold: Ints, task: tuple[Learner, tuple[int, ...]]
) -> Floats:
    """Candidates by left-out rows by classes."""
    learner, left_out = task
    out = np.isin(fold, left_out)
    cases = problem.cases[~out]
    inputs = Features.learn(problem, cases, learner.scaling)
    x = inputs[0].own_rows(problem, problem.cases.data[out])
    try:
        return np.array(
            [
                Trained.of(problem, learner, s, cases, left_out, inputs).scores(x)
                for s in learner.candidates
            ]
        )
    except ValueError as problem_:
        raise OptionError(f"{learner.label} could not predict: {problem_}") from None


def _choose(problem: ClassificationProblem, scores: Floats, rows: Mask, metric: str) -> Choice:
    y, weights = problem.cases.y[rows], problem.cases.weights[rows]
    calibrations = [Calibration.learn(own[rows], y, weights) for own in scores]
    merits = [
        metrics.merit(metric, y, c(own[rows]), weights)
        for c, own in zip(calibrations, scores, strict=True)
    ]
    best = merits.index(max(merits))
    return Choice(best, calibrations[best], merits)


def _tuning(
    problem: ClassificationProblem, fold: Ints, found: Mapping[tuple[int, ...], Floats], metric: str
) -> Tuning:
    count, (candidates, _, classes) = fold.max() + 1, found[0,].shape

    def gathered(without: tuple[int, ...]) -> Floats:
        scores = np.zeros((candidates, len(fold), classes))
        for j in (j for j in range(count) if j not in without):
            left_out = tuple(sorted({*without, j}))
            scores[:, fold == j] = found[left_out][:, fold[np.isin(fold, left_out)] == j]
        return scores

    outer = gathered(())
    final = _choose(problem, outer, fold >= 0, metric)
    if len(found) == count and (0, 1) not in found:
        return Tuning(final, (), outer[final.best])
    by_fold = [_choose(problem, gathered((i,)), fold != i, metric) for i in range(count)]
    without = np.empty((count, len(fold), classes))
    for j in range(count):
        inner = gathered((j,))
        for i, choice in enumerate(by_fold):
            without[j, fold == i] = choice.calibration(
                (outer if i == j else inner)[choice.best, fold == i]
            )
    return Tuning(final, by_fold, outer[final.best], without[fold, np.arange(len(fold))], without)


def tune(
    problem: ClassificationProblem,
    learners: Mapping[str, Learner],
    fold: Ints,
    metric: str,
    nested: bool,
    progress: bool | None,
) -> dict[str, Tuning]:
    splits = [x for size in range(1, 2 + nested) for x in combinations(range(fold.max() + 1), size)]
    count = sum(len(learner.candidates) for learner in learners.values())
    size = count * len(fold) * len(problem.classes.levels) * (fold.max() + 1 if nested else 1)
    limits.STORED.check(size, "This tuning", "Use smaller grids, fewer folds, or test=.")

    def inputs() -> object:
        grids = repr([(name, x.kind, x.scaling, x.candidates) for name, x in learners.items()])
        built_in = all(learner.kind for learner in learners.values())
        return [problem.inputs, grids, fold, metric, nested] if built_in else None

    def run() -> Tree:
        tasks = [(learner, split) for split in splits for learner in learners.values()]
        work, found = partial(_left_out_scores, problem, fold), {}
        results = list(parallel.map_fits(work, tasks, "Tuning", progress))
        with parallel.single_threaded_blas():
            for k, name in enumerate(learners):
                own = dict(zip(splits, results[k :: len(learners)], strict=True))
                found[name] = _tuning(problem, fold, own, metric).packed()
        return found

    return {name: Tuning.unpacked(tree) for name, tree in reuse.recall(inputs, run).items()}
