"""Checking and running a study's classifiers, path models and experiments, and their exhibits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

import survey_stats as ss
from survey_stats.core.errors import StudyError, check_choice
from survey_stats.models.contract import Fit
from survey_stats.study.exhibit_keys import Exhibit
from survey_stats.study.learning_keys import Analysis
from survey_stats.study.schema import Study


def analyses(study: Study) -> dict[str, Analysis]:
    """By their places in the file, quickest first."""
    parts: dict[str, Mapping[str, Analysis]] = {
        "paths": study.paths,
        "classifiers": study.classifiers,
        "experiments": study.experiments,
    }
    return {f"{part}.{name}": x for part, own in parts.items() for name, x in own.items()}


@dataclass
class Learnt:
    """Each analysis's result by its place or, for a check, the plan that it would follow."""

    study: Study
    survey: pd.DataFrame
    drafts: bool = False
    results: dict[str, Any] = field(default_factory=dict)

    def add(self, place: str) -> None:
        part, options = place.partition(".")[0], analyses(self.study)[place].options
        if part == "paths":
            self.results[place] = ss.paths(data=self.survey, **options)
            return
        from survey_stats.classifiers.classify import Plan  # scikit-learn is slow to load.
        from survey_stats.classifiers.experiment import Schedule

        steps: Any = (
            (ss.classify, Plan.of) if part == "classifiers" else (ss.experiment, Schedule.of)
        )
        self.results[place] = steps[self.drafts](
            data=self.survey, **{"seed": self.study.seed} | options
        )

    def fit(self, name: str) -> Fit | None:
        """The winner of a set of classifiers, or ``set.learner``; None if the set had a fault."""
        race, _, learner = (
            (name, "", "") if name in self.study.classifiers else name.rpartition(".")
        )
        if (found := self.results.get(f"classifiers.{race}")) is None:
            return None
        if self.drafts and learner:
            check_choice("model", learner, found.learners)
        fit: Fit = found.draft() if self.drafts else found[learner] if learner else found.best
        return fit

    def _check(self, spec: Exhibit) -> None:
        if schedule := self.results.get(f"experiments.{spec.experiment}"):
            settings = (name for task in schedule.tasks for own in task.settings for name in own)
            known = dict.fromkeys(["model", "predictors", "split", *settings])
            for name in spec.by:
                check_choice("by", name, known)
        if plan := self.results.get(f"classifiers.{spec.classifiers}"):
            for name in filter(None, [spec.learner, *(spec.learners or ())]):
                check_choice("learner", name, plan.learners)
            if spec.kind == "screening":
                plan.draft().screening.tidy()
            if spec.kind == "tree":
                learner = plan.learners.get(spec.learner)
                estimator = learner and learner.estimator(learner.candidates[0], 0, 0)
                if not hasattr(estimator, "decision_path"):
                    raise StudyError("Name a tree or a forest as the learner.")
            if paths := self.results.get(f"paths.{spec.paths}"):
                paths.total_effects(plan.problem.classes.name)

    def exhibit(self, spec: Exhibit) -> Any:
        """A result with a table, or a figure; None for a check."""
        if self.drafts:
            return self._check(spec)
        if spec.experiment:
            runs, options = (
                self.results[f"experiments.{spec.experiment}"],
                spec.given("by", "score"),
            )
            return (
                runs.summary(**options) if spec.kind == "runs" else runs.plot(spec.kind, **options)
            )
        race = self.results[f"classifiers.{spec.classifiers}"]
        match spec.kind:
            case "importances":
                paths = self.results.get(f"paths.{spec.paths}")
                return race.importances(spec.learners, paths=paths, level=self.study.level)
            case "confusion":
                return race.confusion(spec.learner)
            case "screening":
                return race.best.screening
            case "tree":
                return race[spec.learner].tree(spec.depth)
        return race.plot("training", spec.learner)
