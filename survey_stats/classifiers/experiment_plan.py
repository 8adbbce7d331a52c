"""A call of `experiment`, checked and divided into tasks. Nothing in it has been trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import joblib

from survey_stats.classifiers.learners import Grid, Learner, LearnerSettings, Models, read_learners
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.core import limits, seeds
from survey_stats.core.answers import listed
from survey_stats.core.errors import DataError, OptionError, listing
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import Data, SurveyDesign, as_design
from survey_stats.formula.expression import columns_in
from survey_stats.formula.terms import Formula

Predictors = str | Sequence[str] | Mapping[str, str] | None
_SETTINGS_AT_ONCE = 30


class ExperimentTask(NamedTuple):
    """Some settings of one learner, on one random split."""

    model: str
    predictors: str
    split: float
    run: int
    settings: list[LearnerSettings]


def _training_shares(splits: float | Sequence[float], rows: int) -> list[float]:
    shares = list(dict.fromkeys(listed(splits)))
    if not shares or not all(isinstance(x, Real) and 0 < float(x) < 1 for x in shares):
        raise OptionError(
            f"splits= takes the shares to train on, such as [0.7, 0.8]; got {splits!r}."
        )
    smallest_side = min(min(shares), 1 - max(shares))
    if smallest_side * rows < limits.FEWEST_ROWS - 1e-9:
        raise DataError(f"Each side of a split needs {limits.FEWEST_ROWS} of the {rows:,} rows.")
    return [float(share) for share in shares]


def _terms_of(formula: Formula, name: str) -> str:
    """The terms that one variable has to itself, as a right-hand side."""
    terms = [
        ":".join(f"`{name}`" if node.kind == "name" else node.text for node in term)
        for term in formula.terms
        if columns_in(term) == (name,)
    ]
    return " + ".join(terms) or f"`{name}`"


def _right_hand_sides(
    predictors: Predictors, formula: Formula, sample: Sample
) -> Mapping[str, str]:
    """By their names for readers."""
    if isinstance(predictors, Mapping):
        return predictors
    if isinstance(predictors, str) and predictors == "each":
        label = sample.provenance.label
        return {label(name): _terms_of(formula, name) for name in formula.predictor_columns}
    return {text: text for text in listed(predictors)}


def _problems(
    whole: ClassificationProblem,
    sample: Sample,
    *,
    predictors: Predictors,
    screen: bool | Mapping[str, float],
) -> dict[str, ClassificationProblem]:
    """One for each set of predictors, all on the same rows."""
    if predictors is None:
        return {"All": whole}
    formula = whole.model_matrix.formula
    outcome = formula.text.partition("~")[0]
    design = SurveyDesign.of_sample(sample)
    problems = {}
    for name, terms in _right_hand_sides(predictors, formula, sample).items():
        problems[str(name)], _ = ClassificationProblem.of(
            f"{outcome} ~ {terms}", design, screen=screen, seed=whole.seed
        )
    if not problems:
        raise OptionError("predictors= is empty.")
    if smaller := [name for name, x in problems.items() if len(x.cases) != len(whole.cases)]:
        raise DataError(
            f"{listing(smaller)} would lose rows that the others keep. Put its variables in "
            "the formula too."
        )
    return problems


@dataclass(frozen=True, kw_only=True)
class ExperimentPlan:
    outcome: str
    """Its label."""
    problems: Mapping[str, ClassificationProblem]
    learners: Mapping[str, Learner]
    tasks: list[ExperimentTask]
    caveats: tuple[str, ...]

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
    ) -> "ExperimentPlan":
        limits.check_count("runs", runs, least=2)
        learners = read_learners(models, grids, scaling, default_grids=False)
        whole, sample = ClassificationProblem.of(
            formula, as_design(data, design), screen=screen, seed=seed
        )
        shares = _training_shares(splits, rows=len(whole.cases))
        problems = _problems(whole, sample, predictors=predictors, screen=screen)
        candidates = {name: learner.check(len(whole.cases)) for name, learner in learners.items()}
        count = sum(map(len, candidates.values())) * len(problems) * len(shares) * runs
        limits.RUNS.check(count, "This experiment")
        tasks = [
            ExperimentTask(
                model=model,
                predictors=name,
                split=share,
                run=run,
                settings=candidates[model][start : start + _SETTINGS_AT_ONCE],
            )
            for run, share, name, model in product(range(runs), shares, problems, learners)
            for start in range(0, len(candidates[model]), _SETTINGS_AT_ONCE)
        ]
        return cls(
            outcome=whole.classes.label,
            problems=problems,
            learners=learners,
            tasks=tasks,
            caveats=sample.provenance.caveats,
        )

    @property
    def cache_key(self) -> str:
        """A digest of whatever in the call could change a score."""
        problems = [problem.cache_key for problem in self.problems.values()]
        learners = []
        for learner in self.learners.values():
            estimator = learner.estimator({}, rows=0, seed=0)
            learners.append((learner.scaling, repr(estimator.get_params()), repr(type(estimator))))
        return str(joblib.hash([problems, learners, repr(self.tasks)]))
