"""What hypotheses are about: named estimates with their joint uncertainty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import OptionError
from survey_stats.designs import linearisation
from survey_stats.designs.linearisation import Test
from survey_stats.designs.units import Units
from survey_stats.estimation.at_estimate import AtEstimate
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.estimation.pooled_likelihood import PooledLikelihoodFit
from survey_stats.estimation.pooling import PooledFigures, by_rubins_rules
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.inference.averages import Averages
from survey_stats.inference.describing.estimates import SurveyEstimates
from survey_stats.inference.effects import Effects
from survey_stats.inference.hypotheses.names import (
    EstimateName,
    across_models,
    described_names,
    parameter_names,
    row_names,
)
from survey_stats.inference.predictions import Predictions
from survey_stats.inference.samples import matching_rows

Source = RegressionFit | Averages


@dataclass(frozen=True, kw_only=True)
class JointEstimates:
    subject: str
    """What they are, as it follows "Hypotheses about"."""
    names: Sequence[EstimateName]
    realised: Floats
    """Realisations by estimates: draws, or the estimates and then their slopes."""
    is_posterior: bool
    df: int | None
    wald_test: Callable[[Floats, Floats], Test | None] | None
    """From estimates and their covariance, the design's test that they are zero."""
    is_rare: Mask
    """Which are about a level or a subgroup that too few respondents have."""
    caveats: tuple[str, ...]
    notes: Sequence[str]
    each: Sequence["JointEstimates"] = ()
    """Each imputation's own, if what is made from them is to be pooled by Rubin's rules."""


def _fit_of(source: object) -> RegressionFit:
    fit = source.fit if isinstance(source, Averages) else source
    if not isinstance(fit, RegressionFit):
        raise OptionError(
            "Hypotheses are about a regression, its effects or its predictions, or a dict of "
            "those; or about one result of ss.means, ss.totals, ss.ratios or ss.quantiles; "
            f"got {type(fit).__name__}."
        )
    if isinstance(fit.uncertainty, Asymptotic) and not fit.uncertainty.known:
        raise OptionError(
            "The estimate is at the boundary, where Wald tests mean nothing. Use the Bayesian fit "
            "(ss.bayes)."
        )
    return fit


def _realised_parameters(fit: RegressionFit, names: Sequence[EstimateName]) -> Floats:
    uncertainty, index = fit.uncertainty, [x.name for x in fit.spec.listed_parameters]
    if isinstance(uncertainty, Asymptotic):
        realised = np.vstack([uncertainty.centre, uncertainty.root.T])
    else:
        realised = uncertainty.values
    columns = dict(zip(index, realised.T, strict=True))
    for one in fit.spec.family.ancillary:
        if transformed := one.transformed:
            raw = columns[one.name]
            own = transformed.function(raw)
            if isinstance(uncertainty, Asymptotic):
                own[1:] = transformed.derivative(raw[:1]) * raw[1:]
            columns[transformed.name] = own
    return np.column_stack([columns[name.text] for name in names])


def _rare_rows(averages: Averages) -> Mask:
    is_rare = averages.rare | ~averages.shown
    if isinstance(averages, Effects):
        rare = {(one.variable, one.name) for one in averages.changes if one.label.rare}
        changes = zip(averages.keys["variable"], averages.keys["contrast"], strict=True)
        is_rare |= [change in rare for change in changes]
    return np.asarray(is_rare)


def _of_one(source: Source) -> JointEstimates:
    fit = _fit_of(source)
    notes = fit._error_notes(derived=True)
    if isinstance(source, Effects | Predictions):
        if source._derived.interval_name != "interval":
            raise OptionError(
                "rho is so weakly determined that these figures have profile intervals, and a Wald "
                "test of them would miss. Use their differences(), the Bayesian fit (ss.bayes), or "
                "as_stata=True for Stata's test."
            )
        are_predictions = isinstance(source, Predictions) and not source.across
        names = row_names(source.grid, source.keys, are_predictions=are_predictions)
        subject = f"the {source.title[0].lower()}{source.title[1:]}"
        realised = source._derived.realised
        is_rare = _rare_rows(source)
        notes = [*source.notes(), *notes]
    else:
        names = parameter_names(fit.spec)
        if isinstance(fit.uncertainty, Asymptotic):  # Near zero, an SD's estimate is not normal.
            deviations = {x.name for x in fit.spec.listed_parameters if x.kind == "sd"}
            names = [name for name in names if name.text not in deviations]
        subject = "the coefficients"
        realised = _realised_parameters(fit, names)
        rare = fit.spec.rare_parameters()
        is_rare = np.array([name.text in rare for name in names])
    return JointEstimates(
        subject=subject,
        names=names,
        realised=realised,
        is_posterior=not isinstance(fit.uncertainty, Asymptotic),
        df=fit.uncertainty.df if isinstance(fit.uncertainty, Asymptotic) else None,
        wald_test=fit._wald if isinstance(fit, LikelihoodFit) else None,
        is_rare=is_rare,
        caveats=source.caveats,
        notes=notes,
    )


def _deviations(model: str, source: Source, own: JointEstimates, units: Units) -> Floats:
    """Each unit's part in the errors of one model's estimates."""
    fit = _fit_of(source)
    if not isinstance(fit, LikelihoodFit):
        raise OptionError(
            f"{model!r} is Bayesian, and separate posteriors do not say how their estimates move "
            "together. Compare fits by maximum likelihood."
        )
    if fit.spec.groups or not AtEstimate.of(fit).is_maximum:
        raise OptionError(
            f"{model!r} has group terms or a penalty, so its estimates are not a sum of the rows' "
            "own parts, which a test across models needs. For groups, use cluster= instead."
        )
    if len(own.realised) > fit.uncertainty.realisations:
        raise OptionError(
            f"To compare the predictions of {model!r} with another model's, make them with "
            "fixed_predictors=True."
        )
    return fit._deviations(units) @ own.realised[1:]


def _stacked(sources: Mapping[str, Source]) -> JointEstimates:
    """The design's covariance of all the models' influence functions, as in Stata's suest."""
    if not sources:
        raise OptionError("The dict of models is empty.")
    each = {model: _of_one(source) for model, source in sources.items()}
    specs = {model: _fit_of(source).spec for model, source in sources.items()}
    first = next(iter(sources))
    sample = specs[first].sample
    of_models = []
    for model, source in sources.items():
        rows = matching_rows(f"{first!r} and {model!r}", specs[first], specs[model])
        units = sample.units.reordered(np.argsort(rows))
        of_models.append(_deviations(model, source, each[model], units))

    if sample.sampling.is_classical:
        sample = replace(sample, sampling=replace(sample.sampling, vce="robust"))
    deviations = linearisation.net(np.hstack(of_models), sample)
    parts = each.values()
    estimates = np.concatenate([part.realised[0] for part in parts])
    df = min((part.df for part in parts if part.df is not None), default=None)
    subjects = " and ".join(dict.fromkeys(part.subject for part in parts))
    return JointEstimates(
        subject=f"{subjects}, across models",
        names=across_models({model: part.names for model, part in each.items()}),
        realised=np.vstack([estimates, np.linalg.qr(deviations, mode="r")]),
        is_posterior=False,
        df=df,
        wald_test=partial(linearisation.wald_test, sample=sample, df=df),
        is_rare=np.concatenate([part.is_rare for part in parts]),
        caveats=tuple(dict.fromkeys(caveat for part in parts for caveat in part.caveats)),
        notes=[
            "The errors allow for the models' sharing their respondents.",
            linearisation.describe_errors(sample, derived=True, df=df),
        ],
    )


def _in_each_imputation(source: Source) -> Sequence[Source]:
    """Empty unless it is pooled by Rubin's rules. Mixed draws are a posterior like any other."""
    fit = _fit_of(source)
    if not isinstance(fit, PooledLikelihoodFit):
        return []
    if not isinstance(source, Averages):
        return fit.fits
    assert isinstance(source._derived, PooledFigures)
    pairs = zip(fit.fits, source._derived.each, strict=True)
    return [replace(source, fit=own, _derived=derived) for own, derived in pairs]


def _stacked_in_each(sources: Mapping[str, Source]) -> JointEstimates:
    parts = {model: _in_each_imputation(source) for model, source in sources.items()}
    if not any(parts.values()):
        return _stacked(sources)
    if len(set(map(len, parts.values()))) > 1:
        raise OptionError("To be compared, the models must all be fitted to the same imputations.")
    each = [
        _stacked(dict(zip(parts, own, strict=True))) for own in zip(*parts.values(), strict=True)
    ]
    caveats = dict.fromkeys(caveat for source in sources.values() for caveat in source.caveats)
    notes = [*each[0].notes, by_rubins_rules(len(each))]
    return replace(each[0], each=each, caveats=tuple(caveats), notes=notes)


def _of_described(described: SurveyEstimates) -> JointEstimates:
    found = described._estimated
    df = found.uncertainty.df
    joint = JointEstimates(
        subject=f"the {described._title[0].lower()}{described._title[1:]}",
        names=described_names(described),
        realised=found.uncertainty.realised,
        is_posterior=False,
        df=df,
        wald_test=partial(linearisation.wald_test, sample=described._sample, df=df),
        is_rare=~found.is_shown,
        caveats=described.caveats,
        notes=described._design_notes,
    )
    return replace(joint, each=[replace(joint, realised=one.realised) for one in found.each])


def joint_estimates(source: Source | SurveyEstimates | Mapping[str, Source]) -> JointEstimates:
    if isinstance(source, SurveyEstimates):
        return _of_described(source)
    if isinstance(source, Mapping):
        return _stacked_in_each(source)
    if each := [_of_one(one) for one in _in_each_imputation(source)]:
        return replace(_of_one(source), each=each, wald_test=each[0].wald_test)
    return _of_one(source)
