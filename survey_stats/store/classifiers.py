"""Classifiers: their tuning is saved, and the chosen learner is trained again from its seed.

scikit-learn's own objects can be stored only as code, and only for the version that made them.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from survey_stats.classifiers.classify import Plan, retuned
from survey_stats.classifiers.fit import ClassifierFit
from survey_stats.classifiers.learners import read_learners
from survey_stats.classifiers.problem import Problem
from survey_stats.classifiers.tuning import Tuning
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.formula.terms import Formula
from survey_stats.models.sample import Sample

_CHECKED = 200


def _setting(value: Any) -> Any:
    """JSON would turn the keys of a setting such as ``class_weight`` into text."""
    return {"pairs": list(value.items())} if isinstance(value, Mapping) else value


def _probabilities(fit: ClassifierFit) -> Floats:
    return fit.trained.probabilities(fit.problem.cases.data[:_CHECKED])


def describe(fit: Any) -> Tree:
    if fit.learner.kind is None:
        raise OptionError(
            f"{fit.learner.label} is your own estimator, which could be saved only as code. Use "
            "joblib.dump, and load only files that you trust."
        )
    (name, formula), options = fit.refitter.args, fit.refitter.keywords
    return {
        "kind": "classifier",
        "formulas": [formula],
        "options": {key: x for key, x in options.items() if key not in ("models", "grids")},
        "learner": [name, fit.learner.kind],
        "candidates": [
            {key: _setting(x) for key, x in own.items()} for own in fit.learner.candidates
        ],
    }


def pack(fit: ClassifierFit) -> Tree:
    return {"tuning": fit.tuning.packed(), "probabilities": _probabilities(fit)}


def unpack(model: Tree, saved: Tree, formula: Formula, sample: Sample) -> ClassifierFit:
    (name, kind), options = model["learner"], model["options"]
    grid = [
        {key: [dict(x["pairs"]) if isinstance(x, dict) else x] for key, x in own.items()}
        for own in model["candidates"]
    ]
    options = options | {"models": {name: kind}, "grids": {name: grid}}
    learners = read_learners(options["models"], options["grids"], options["scaling"])
    problem = Problem.on(formula, sample, options["screen"], options["seed"])
    settings = (options[key] for key in ("folds", "metric", "bootstraps", "progress"))
    fit = Plan(problem, sample, None, learners, *settings).fit(
        learners[name],
        Tuning.unpacked(saved["tuning"]),
        partial(retuned, name, *model["formulas"], **options),
    )
    return replace(fit, drift=float(np.abs(_probabilities(fit) - saved["probabilities"]).max()))
