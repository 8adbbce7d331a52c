"""Repeating a grid of settings over random splits, split ratios and sets of predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from survey_stats import __version__
from survey_stats.classifiers import metrics
from survey_stats.classifiers.features import Features
from survey_stats.classifiers.journal import Scores, journal
from survey_stats.classifiers.learners import Grid, Learner, LearnerSettings, Models, read_learners
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.classifiers.runs import SCORES, Experiment
from survey_stats.classifiers.trained import Trained
from survey_stats.core import limits, options, parallel, reuse, seeds
from survey_stats.core.answers import listed
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError, OptionError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, SurveyDesign, as_design
from survey_stats.formula.expression import columns_in
from survey_stats.formula.terms import Formula

Predictors = str | Sequence[str] | Mapping[str, str] | None
_SETTINGS_AT_ONCE = 30


class _Task(NamedTuple):
    model: str
    predictors: str
    split: float
    run: int
    settings: list[LearnerSettings]


def _agreement(y: Ints, p: Floats, weights: Floats, points: Floats | None) -> list[float]:
    """The correlation of predicted with observed, and their ratio of SDs.

    Classes with an order are compared by their expected points, and others by their indicators.
    """
    observed, w = np.eye(p.shape[1])[y], weights / weights.sum()
    if points is not None:
        p, observed = p @ points[:, None], observed @ points[:, None]
    a, b = p - w @ p, observed - w @ observed
    ours, theirs, both = (float(w @ np.sum(product, axis=1)) for product in (a * a, b * b, a * b))
    if not theirs:
        return [np.nan, np.nan]
    return [both / np.sqrt(ours * theirs) if ours > 1e-20 else 0.0, np.sqrt(ours / theirs)]


def _alone(formula: Formula, name: str) -> str:
    """The terms that one variable has to itself, as a right-hand side."""
    own = (term for term in formula.terms if columns_in(term) == (name,))
    return (
        " + ".join(
            ":".join(f"`{name}`" if node.kind == "name" else node.text for node in term)
            for term in own
        )
        or f"`{name}`"
    )


def _run(work: tuple[ClassificationProblem, Learner, _Task]) -> Scores:
    """Every setting and set of predictors has the same splits, so their runs are paired."""
    problem, learner, task = work
    training = problem.cases.training(task.split, problem.stream("split", task.run))
    seen, unseen = problem.cases[training], problem.cases[~training]
    inputs = Features.learn(problem, seen, learner.scaling)
    x, rows = inputs[0].own_rows(problem, unseen.data), []
    for settings in task.settings:
        model = Trained.of(problem, learner, settings, seen, ("run", task.run), inputs)
        own, p = model.raw_probabilities(inputs[1]), model.raw_probabilities(x)
        scores = metrics.overall(unseen.y, p, unseen.weights)
        fitted = np.average(own.argmax(axis=1) == seen.y, weights=seen.weights)
        found = [
            fitted,
            *(scores[name][0] for name in SCORES[1:4]),
            *_agreement(unseen.y, p, unseen.weights, problem.classes.points),
        ]
        rows.append([*map(float, found), len(unseen) / len(seen)])
    return rows


@dataclass(frozen=True)
class Schedule:
    """A call of `experiment`, checked."""

    problems: Mapping[str, ClassificationProblem]
    learners: Mapping[str, Learner]
    tasks: list[_Task]
    record: Provenance

    @classmethod
    def of(
        cls,
        formula: str,
        data: Data,
        *,
        models: Models = "tree",
        grids: Mapping[str, Grid] | None = None,
        splits: float | Sequence[float] = 0.8,
        predictors: Predictors = None,
        runs: int = 10,
        scaling: str | None = None,
        screen: bool | Mapping[str, float] = False,
        seed: int = seeds.DEFAULT_SEED,
        **design: Any,
    ) -> "Schedule":
        limits.check_count("runs", runs, least=2)
        learners = read_learners(models, grids, scaling, tuned=False)
        whole, sample = ClassificationProblem.of(formula, as_design(data, design), screen, seed)
        shares = list(dict.fromkeys(listed(splits)))
        if not shares or not all(isinstance(x, Real) and 0 < float(x) < 1 for x in shares):
            raise OptionError(
                f"splits= takes the shares to train on, such as [0.7, 0.8]; got {splits!r}."
            )
        if min(min(shares), 1 - max(shares)) * len(whole.cases) < limits.FEWEST_ROWS - 1e-9:
            raise DataError(
                f"Each side of a split needs {limits.FEWEST_ROWS} of the {len(whole.cases):,} rows."
            )
        problems = {"All": whole}
        if predictors is not None:
            parsed, labels = whole.model_matrix.formula, sample.provenance.labels
            if isinstance(predictors, str) and predictors == "each":
                predictors = {labels.get(x, x): _alone(parsed, x) for x in parsed.predictor_columns}
            sets = (
                predictors
                if isinstance(predictors, Mapping)
                else {x: x for x in listed(predictors)}
            )
            outcome = parsed.text.partition("~")[0]
            problems = {
                str(name): ClassificationProblem.of(
                    f"{outcome} ~ {x}", SurveyDesign.of_sample(sample), screen, seed
                )[0]
                for name, x in sets.items()
            }
            if others := [
                name for name, own in problems.items() if len(own.cases) != len(whole.cases)
            ]:
                raise DataError(
                    f"{listing(others)} would lose rows that the others keep. Put its variables in "
                    "the formula too."
                )
        candidates = {name: learner.check(len(whole.cases)) for name, learner in learners.items()}
        count = sum(map(len, candidates.values())) * len(problems) * len(shares) * runs
        limits.RUNS.check(count, "This experiment")
        tasks = [
            _Task(name, chosen, float(share), run, own[start : start + _SETTINGS_AT_ONCE])
            for run, share, chosen, (name, own) in product(
                range(runs), shares, problems, candidates.items()
            )
            for start in range(0, len(own), _SETTINGS_AT_ONCE)
        ]
        if not tasks:
            raise OptionError("predictors= is empty.")
        return cls(problems, learners, tasks, sample.provenance)

    @property
    def fingerprint(self) -> str:
        """Whatever could change a score."""
        problems = [problem.inputs for problem in self.problems.values()]
        learners = [
            (x.scaling, repr(x.estimator({}, 0, 0).get_params()), repr(type(x.estimator({}, 0, 0))))
            for x in self.learners.values()
        ]
        return str(joblib.hash([__version__, problems, learners, repr(self.tasks)]))


def _run_all(schedule: Schedule, progress: bool | None) -> Tree:
    with journal(schedule.fingerprint) as kept:
        left = [i for i in range(len(schedule.tasks)) if i not in kept.done]
        work = [
            (schedule.problems[t.predictors], schedule.learners[t.model], t)
            for t in map(schedule.tasks.__getitem__, left)
        ]
        for i, scores in zip(left, parallel.map_fits(_run, work, "Running", progress), strict=True):
            kept.add(i, scores)
    return {"scores": [kept.done[i] for i in range(len(schedule.tasks))]}


@options.taking(Sampling)
def experiment(
    formula: str,
    data: Data,
    *,
    models: Models = "tree",
    grids: Mapping[str, Grid] | None = None,
    splits: float | Sequence[float] = 0.8,
    predictors: Predictors = None,
    runs: int = 10,
    scaling: str | None = None,
    screen: bool | Mapping[str, float] = False,
    seed: int = seeds.DEFAULT_SEED,
    progress: bool | None = None,
    **design: Any,
) -> Experiment:
    """Train and score every setting on repeated random splits, in parallel.

    If it is interrupted, the same call goes on from where it stopped.

    Parameters
    ----------
    models, grids, scaling, screen
        As for `classify`, but a model without a grid keeps its estimator's own defaults.
    splits
        The shares of the rows to train on.
    predictors
        "each", for one variable at a time; or right-hand sides, in a list or by name.
    runs
        How many random splits each combination gets.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey, depths = ss.examples.preparedness().survey, {"tree": {"max_depth": [2, 6]}}
    >>> found = experiment("prepared ~ informed + age", survey, grids=depths, splits=[0.6, 0.8])
    >>> len(found.runs), found.tests().tidy()["factor"].tolist()
    (40, ['split', 'max_depth'])
    """
    schedule = Schedule.of(
        formula,
        data,
        models=models,
        grids=grids,
        splits=splits,
        predictors=predictors,
        runs=runs,
        scaling=scaling,
        screen=screen,
        seed=seed,
        **design,
    )
    built_in = all(learner.kind for learner in schedule.learners.values())
    done = reuse.recall(
        lambda: schedule.fingerprint if built_in else None, partial(_run_all, schedule, progress)
    )["scores"]
    rows = [
        {"model": task.model, "predictors": task.predictors, "split": task.split}
        | {
            name: str(value) if not isinstance(value, Real | str) else value
            for name, value in settings.items()
        }
        | {"run": task.run + 1}
        | dict(zip([*SCORES, "test_ratio"], scores, strict=True))
        for i, task in enumerate(schedule.tasks)
        for settings, scores in zip(task.settings, done[i], strict=True)
    ]
    last = ["run", *SCORES, "test_ratio"]
    table = pd.DataFrame(rows, dtype=object)
    table = table[[*table.columns.drop(last), *last]].astype(
        dict.fromkeys(["split", *last[1:]], float) | {"run": int}
    )
    labels = {name: learner.label for name, learner in schedule.learners.items()}
    return Experiment(
        next(iter(schedule.problems.values())).classes.label, labels, schedule.record, table
    )
