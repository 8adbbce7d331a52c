"""A study's hypotheses and diagnostics: what can be checked before fitting, and the results."""

from collections.abc import Mapping
from typing import Any

import survey_stats as ss
from survey_stats.core.errors import StudyError
from survey_stats.estimation.fit import Fit
from survey_stats.inference.diagnostics.collinearity import inflation_factors
from survey_stats.inference.diagnostics.fit_diagnostics import check_groups
from survey_stats.inference.effects import EffectsPlan
from survey_stats.inference.hypotheses import names
from survey_stats.inference.hypotheses.hypothesis import HypothesisTests, check_adjustment
from survey_stats.inference.hypotheses.statements import read_statements
from survey_stats.inference.predictions import prediction_grid
from survey_stats.inference.samples import matching_rows
from survey_stats.models.regression import Regression
from survey_stats.study.exhibit_keys import ExhibitKeys
from survey_stats.study.schema import Study

Tested = Mapping[str, Mapping[str, Any]]
"""By each model's name, the options of its effects or predictions."""


def _names(of: str, spec: Regression, options: Mapping[str, Any]) -> list[names.EstimateName]:
    if of == "coefficients":
        return names.parameter_names(spec)
    if of == "effects":
        plan = EffectsPlan.of(spec, **options)
        plan.grid.check_computable(plan.scenarios)
        return names.row_names(plan.grid, plan.keys, are_predictions=False)
    grid = prediction_grid(spec, **{k: x for k, x in options.items() if k != "fixed_predictors"})
    grid.check_computable([(setting,) for setting in grid.settings])
    return names.row_names(grid, grid.keys, are_predictions=True)


def check_hypotheses(
    study: Study, keys: ExhibitKeys, tested: Tested, specs: Mapping[str, Any]
) -> None:
    is_bayesian = any(study.models[name].estimator.is_bayesian for name in tested)
    check_adjustment(keys.adjust, is_posterior=is_bayesian)
    each = {name: _names(keys.of, specs[name], options) for name, options in tested.items()}
    first = next(iter(tested))
    if keys.models:
        if is_bayesian:
            raise StudyError("Hypotheses across models need maximum-likelihood models.")
        for name in tested:
            matching_rows(f"{first!r} and {name!r}", specs[first], specs[name])
    known = names.across_models(each) if keys.models else each[first]
    read_statements(keys.hypotheses or [], known, log=keys.log)


def hypotheses(
    study: Study, keys: ExhibitKeys, tested: Tested, fits: Mapping[str, Fit]
) -> HypothesisTests:
    def source(name: str) -> Any:
        if keys.of == "effects":
            return ss.effects(fits[name], **tested[name])
        if keys.of == "predictions":
            return ss.predictions(fits[name], **tested[name])
        return fits[name]

    return ss.hypothesis(
        source(keys.model) if keys.model else {name: source(name) for name in tested},
        keys.hypotheses or [],
        adjust=keys.adjust,
        log=keys.log,
        level=study.level,
    )


def check_diagnostics(
    study: Study, keys: ExhibitKeys, spec: Regression, *, is_figure: bool
) -> None:
    check_groups(keys.groups)
    if is_figure and keys.given("part"):
        raise StudyError("A figure of diagnostics is the calibration plot. Leave part out.")
    if keys.part == "vif":
        inflation_factors(spec)
    if keys.part == "auc" and not spec.family.unit.is_share:
        raise StudyError("AUC needs an outcome that is yes/no, or that has levels.")
    is_bayesian = study.models[str(keys.model)].estimator.is_bayesian
    if keys.part == "goodness_of_fit" and (is_bayesian or spec.groups):
        raise StudyError("A test of fit needs a maximum-likelihood model without group terms.")


def diagnostics(study: Study, keys: ExhibitKeys, fit: Any) -> Any:
    found = ss.diagnostics(fit, groups=keys.groups, level=study.level)
    if keys.part == "goodness_of_fit":
        return found.goodness_of_fit(as_stata=keys.as_stata)
    return found if keys.part == "summary" else getattr(found, keys.part)()
