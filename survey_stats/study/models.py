"""Drafts of a study's models: checked against the data, with every parameter at zero.

A draft can be asked whatever the fit will be asked, so mistakes surface before anything is fitted.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from survey_stats.bayes import models as bayes_models
from survey_stats.core.errors import check_choice
from survey_stats.models.bivariate.system import SystemFit, learn_system
from survey_stats.models.identification import whitening
from survey_stats.models.likelihood_fit import choose_sample
from survey_stats.models.links import LOGIT, PROBIT
from survey_stats.models.parametric import ParametricFit, parameter_table
from survey_stats.models.regression import RegressionFit
from survey_stats.models.sample import Sampling
from survey_stats.models.uncertainty import Sampled, summarise_draws
from survey_stats.study.schema import Model


def _unfitted(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("A draft has not been fitted.")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Draft(ParametricFit):
    checks = _header = _unfitted

    def error_notes(self, derived: bool = False) -> list[str]:
        return []

    def _estimates(self, level: float) -> pd.DataFrame:
        return summarise_draws(self.uncertainty.typical(), level).set_axis(self._parameters.index)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _RegressionDraft(_Draft, RegressionFit):
    pass


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _SystemDraft(_Draft, SystemFit):
    rho_interval = _unfitted


def draft(model: Model, survey: pd.DataFrame, options: dict[str, Any]) -> ParametricFit:
    """Raise any error that the fit would raise before it starts to estimate."""
    refitter: Any = _unfitted
    if model.bayesian:
        problem, _ = bayes_models.prepare(LOGIT, model.texts, survey, options)
        sample, equations, treatment = problem.sample, problem.equations, problem.treatment
        refitter = partial(_unfitted, population=problem.places)
    else:
        if "penalty" in options:
            check_choice("penalty", options.pop("penalty"), ["firth"])
        formulas, sample = choose_sample(model.texts, survey, Sampling(**options))
        equations, treatment, matrices, _ = learn_system(formulas, sample.data)
        for equation, x in zip(equations, matrices, strict=True):
            whitening(x, equation.model_matrix.names)
    zeros = Sampled(np.zeros((2, len(parameter_table(equations)))))
    if len(equations) > 1:
        return _SystemDraft(
            sample=sample,
            uncertainty=zeros,
            refitter=refitter,
            equations=equations,
            treatment=treatment,
        )
    link = LOGIT if model.kind.endswith("logit") else PROBIT
    return _RegressionDraft(
        sample=sample, uncertainty=zeros, refitter=refitter, equations=equations, link=link
    )
