"""A call of `classify`, checked. Nothing in it has been trained."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from survey_stats.classifiers import holdout, metrics, tuning
from survey_stats.classifiers.learners import Grid, Learner, Models, read_learners
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.classifiers.specification import ClassifierSpecification
from survey_stats.core import limits, seeds
from survey_stats.core.arrays import Ints
from survey_stats.core.errors import check_choice
from survey_stats.designs.survey import SurveyDesign


@dataclass(frozen=True, kw_only=True)
class ClassifierOptions:
    """`survey_stats.classify` describes them."""

    models: Models = None
    grids: Mapping[str, Grid] | None = None
    folds: int = 10
    metric: str = "log_loss"
    scaling: str | None = None
    screen: bool | Mapping[str, float] = False
    bootstraps: int = 100
    seed: int = seeds.DEFAULT_SEED
    progress: bool | None = None

    def __post_init__(self) -> None:
        limits.check_count("folds", self.folds, least=3)
        limits.FOLDS.check(self.folds, "This cross-validation")
        limits.check_count("bootstraps", self.bootstraps, least=10)
        limits.REFITS.check(self.bootstraps, "This bootstrap")
        check_choice("metric", self.metric, metrics.NAMES)

    def learners(self) -> Mapping[str, Learner]:
        return read_learners(self.models, self.grids, self.scaling)


@dataclass(frozen=True, kw_only=True)
class ClassifierPlan:
    spec: ClassifierSpecification
    options: ClassifierOptions
    learners: Mapping[str, Learner]
    test: holdout.HeldOut | None = None

    @classmethod
    def of(
        cls,
        formula: str,
        design: SurveyDesign,
        options: ClassifierOptions,
        test: holdout.TestRows = None,
    ) -> "ClassifierPlan":
        learners = options.learners()
        training, testing = holdout.set_aside(formula, design, test, seed=options.seed)
        problem, sample = ClassificationProblem.of(
            formula, training, screen=options.screen, seed=options.seed
        )
        for learner in learners.values():
            learner.check(len(problem.cases))
        return cls(
            spec=ClassifierSpecification(sample=sample, problem=problem),
            options=options,
            learners=learners,
            test=None if testing is None else holdout.held_out(problem, testing),
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        """Those of the training rows and of the test rows."""
        caveats = self.spec.sample.provenance.caveats
        if self.test:
            caveats += self.test.sample.provenance.caveats
        return tuple(dict.fromkeys(caveats))

    @cached_property
    def fold(self) -> Ints:
        """Each training row's fold."""
        problem = self.spec.problem
        return problem.cases.folds(self.options.folds, problem.stream("folds"))

    def tune(self, *, nested: bool) -> Mapping[str, tuning.Tuning]:
        """Each learner's tuning. Nesting also gives out-of-sample probabilities."""
        return tuning.tune(
            self.spec.problem,
            self.learners,
            fold=self.fold,
            metric=self.options.metric,
            nested=nested,
            progress=self.options.progress,
        )
