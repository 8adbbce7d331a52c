"""Classifiers: their tuning is saved, and the chosen learner is trained again from its seed.

scikit-learn's own objects can be stored only as code, and only for the version that made them.
"""

from dataclasses import fields, replace

import numpy as np

from survey_stats.classifiers.fit import ClassifierFit
from survey_stats.classifiers.plan import ClassifierOptions, ClassifierPlan
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.classifiers.specification import ClassifierSpecification
from survey_stats.classifiers.tuning import Tuning
from survey_stats.core.archive import Tree
from survey_stats.designs.sample import Sample
from survey_stats.formula.terms import Formula


def _setting(saved: object) -> object:
    """A setting that is a dict, such as ``class_weight``, was saved as its pairs."""
    return dict(saved["pairs"]) if isinstance(saved, dict) else saved


def restored(call: Tree, saved: Tree, formula: Formula, sample: Sample) -> ClassifierFit:
    name, kind = call["learner"]
    grid = [
        {key: [_setting(x)] for key, x in candidate.items()} for candidate in call["candidates"]
    ]
    given = call["options"] | {"models": {name: kind}, "grids": {name: grid}}
    options = ClassifierOptions(**{x.name: given[x.name] for x in fields(ClassifierOptions)})
    problem = ClassificationProblem.on(formula, sample, screen=options.screen, seed=options.seed)
    spec = ClassifierSpecification(sample=sample, problem=problem)
    plan = ClassifierPlan(spec=spec, options=options, learners=options.learners())
    fit = ClassifierFit._trained_as(plan, name, Tuning.unpacked(saved["tuning"]))
    drift = np.abs(fit._first_probabilities() - saved["probabilities"]).max()
    return replace(fit, _drift=float(drift))
