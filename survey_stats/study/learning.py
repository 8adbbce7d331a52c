"""Checking and running a study's classifiers, path models and experiments, and their exhibits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import survey_stats as ss
from survey_stats.core import options
from survey_stats.core.errors import StudyError, check_choice
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, as_design
from survey_stats.estimation.fit import Fit
from survey_stats.models.specification import Specification
from survey_stats.study.exhibit_keys import ExhibitKeys
from survey_stats.study.learning_keys import AnalysisKeys
from survey_stats.study.schema import Study

_FUNCTIONS = {"paths": "paths", "classifiers": "classify", "experiments": "experiment"}
"""By name, so that only those that a study uses are imported."""


def analysis_keys(study: Study) -> dict[str, AnalysisKeys]:
    """By their places in the file, quickest first."""
    parts: dict[str, Mapping[str, AnalysisKeys]] = {
        "paths": study.paths,
        "classifiers": study.classifiers,
        "experiments": study.experiments,
    }
    return {f"{part}.{name}": x for part, own in parts.items() for name, x in own.items()}


@dataclass(frozen=True)
class Analyses:
    """By its place in the file, each analysis's plan once checked, and its result once run."""

    study: Study
    survey: Data
    plans: dict[str, Any] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    def _options(self, place: str) -> dict[str, Any]:
        given = analysis_keys(self.study)[place].options
        if place.startswith("paths."):
            return given
        return {"seed": self.study.seed} | given

    def check(self, place: str) -> None:
        given = self._options(place)
        if place.startswith("paths."):  # A path model is so quick that it is its own check.
            self.plans[place] = ss.paths(data=self.survey, **given)
            return
        # scikit-learn is slow to load.
        from survey_stats.classifiers.experiment_plan import ExperimentPlan
        from survey_stats.classifiers.plan import ClassifierOptions, ClassifierPlan

        if place.startswith("experiments."):
            self.plans[place] = ExperimentPlan.of(data=self.survey, **given)
            return
        design = as_design(self.survey, options.among(Sampling, given))
        own = ClassifierOptions(
            **{key: x for key, x in given.items() if hasattr(ClassifierOptions, key)}
        )
        self.plans[place] = ClassifierPlan.of(given["formula"], design, own, given.get("test"))

    def run(self, place: str) -> None:
        part = place.partition(".")[0]
        function = getattr(ss, _FUNCTIONS[part])
        self.results[place] = function(data=self.survey, **self._options(place))

    def _split(self, name: str) -> tuple[str, str]:
        """The place of a set of classifiers, and the learner of it that is named, if one is."""
        if name in self.study.classifiers:
            return f"classifiers.{name}", ""
        classifiers, _, learner = name.rpartition(".")
        return f"classifiers.{classifiers}", learner

    def spec(self, name: str) -> Specification | None:
        """Of a set of classifiers, or ``set.learner``; None if the set had a fault."""
        place, learner = self._split(name)
        if (plan := self.plans.get(place)) is None:
            return None
        if learner:
            check_choice("model", learner, plan.learners)
        spec: Specification = plan.spec
        return spec

    def fit(self, name: str) -> Fit:
        """The winner of a set of classifiers, or ``set.learner``."""
        place, learner = self._split(name)
        fit: Fit = self.results[place][learner] if learner else self.results[place].best
        return fit

    def check_exhibit(self, keys: ExhibitKeys) -> None:
        if schedule := self.plans.get(f"experiments.{keys.experiment}"):
            settings = (name for task in schedule.tasks for own in task.settings for name in own)
            known = dict.fromkeys(["model", "predictors", "split", *settings])
            for name in keys.by:
                check_choice("by", name, known)
        if (plan := self.plans.get(f"classifiers.{keys.classifiers}")) is None:
            return
        for name in filter(None, [keys.learner, *(keys.learners or ())]):
            check_choice("learner", name, plan.learners)
        if keys.kind == "screening" and not plan.options.screen:
            raise StudyError("Nothing was screened. Give the classifiers screen = true.")
        if keys.kind == "tree":
            learner = plan.learners.get(keys.learner)
            estimator = learner and learner.estimator(learner.candidates[0], 0, 0)
            if not hasattr(estimator, "decision_path"):
                raise StudyError("Name a tree or a forest as the learner.")
        if paths := self.plans.get(f"paths.{keys.paths}"):
            paths.total_effects(plan.spec.problem.classes.name)

    def exhibit(self, keys: ExhibitKeys) -> Any:
        """A result with a table, or a figure."""
        if keys.experiment:
            runs = self.results[f"experiments.{keys.experiment}"]
            given = keys.given("by", "score")
            return runs.summary(**given) if keys.kind == "runs" else runs.plot(keys.kind, **given)
        classifiers = self.results[f"classifiers.{keys.classifiers}"]
        match keys.kind:
            case "importances":
                paths = self.results.get(f"paths.{keys.paths}")
                return classifiers.importances(keys.learners, paths=paths, level=self.study.level)
            case "confusion":
                return classifiers.confusion(keys.learner)
            case "screening":
                return classifiers.best.screening
            case "tree":
                return classifiers[keys.learner].tree(keys.depth)
        return classifiers.plot("training", keys.learner)
