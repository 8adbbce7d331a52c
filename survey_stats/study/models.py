"""Checking a study's model against the data, short of fitting it."""

import pandas as pd

from survey_stats.bayes import models as bayes_models
from survey_stats.core.errors import check_choice
from survey_stats.formula.design import Variable
from survey_stats.models.bivariate.events import default_event, read_event
from survey_stats.models.bivariate.system import Treatment, learn_system, shared_groups
from survey_stats.models.equation import Equation
from survey_stats.models.groups import Group
from survey_stats.models.identification import whitening
from survey_stats.models.likelihood_fit import choose_sample
from survey_stats.models.sample import Sampling
from survey_stats.study.schema import Model


def check_model(
    model: Model, survey: pd.DataFrame
) -> tuple[tuple[Equation, ...], Treatment | None]:
    """Raise any error that the fit would raise before it starts to estimate."""
    if model.bayesian:
        return bayes_models.check(model.texts, survey, **model.options)
    options = model.options
    if "penalty" in options:
        check_choice("penalty", options.pop("penalty"), ["firth"])
    formulas, sample = choose_sample(model.texts, survey, Sampling(**options))
    equations, treatment, matrices, _ = learn_system(formulas, sample.data)
    for equation, x in zip(equations, matrices, strict=True):
        whitening(x, equation.design.names)
    return equations, treatment


def needs(
    equations: tuple[Equation, ...], treatment: Treatment | None, outcome: str | None
) -> tuple[dict[str, Variable], list[Group], tuple[Group, ...]]:
    """The variables, the groups and the place groups that simulating the model will ask for."""
    names = [equation.outcome.name for equation in equations]
    variables = {name: v for equation in equations for name, v in equation.design.variables.items()}
    groups = [group for equation in equations for group in equation.groups]
    if len(equations) == 1:
        check_choice("outcome", outcome or names[0], names)
        return variables, groups, equations[0].groups
    if treatment:
        del variables[treatment.column]
    event = (
        read_event(outcome, names)
        if outcome
        else default_event(treatment.equation if treatment else None)
    )
    return variables, groups, shared_groups(equations, event)
