"""Residuals, from what a family declares of its variance, deviance and distribution."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, check_choice
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.inference.diagnostics.fitted import FittedValues
from survey_stats.models.family import Tails

_KINDS = ("response", "pearson", "deviance", "quantile")


def _normal_scores(tails: Tails, rng: np.random.Generator) -> Floats:
    """Of a uniform draw within each row's own probability (Dunn and Smyth 1996)."""
    uniform = rng.random(len(tails.equal))
    lower = tails.below + uniform * tails.equal
    upper = tails.above + (1 - uniform) * tails.equal
    nearer = np.minimum(lower, upper).clip(np.finfo(float).tiny)
    return np.where(lower < upper, 1, -1) * special.ndtri(nearer)


def residuals(
    fit: RegressionFit, fitted: Sequence[FittedValues], kind: str, seed: int
) -> dict[str, Floats]:
    """By the name of the outcome, or of each level."""
    check_choice("kind", kind, _KINDS)
    spec, family = fit.spec, fit.spec.family
    if kind == "response":
        return {one.name: one.residual for one in fitted}

    def refusal(reason: str) -> OptionError:
        return OptionError(
            f'This {family.description} has no {kind} residuals: {reason}. Use "response" ones.'
        )

    if kind == "pearson":
        found = {}
        for one in fitted:
            if (variance := family.variance_function(one.mean)) is None:
                raise refusal("it does not say how its outcome varies")
            found[one.name] = one.residual / np.sqrt(variance.clip(np.finfo(float).tiny))
        return found

    indices = fit._indices(fit._mean_parameters(), spec.sample.data)
    if kind == "quantile":
        if (tails := family.tails(spec.y, indices)) is None:
            raise refusal("they need one outcome with an order, whose whole distribution it gives")
        return {spec.outcomes[0]: _normal_scores(tails, seeds.stream(seed, "residuals"))}

    if len(fitted) > 1:
        raise refusal("with several outcomes or levels, a row's deviance has no sign")
    if (deviances := family.deviances(spec.y, [x[0] for x in indices.for_likelihood()])) is None:
        raise refusal("it does not say what a perfect fit would be")
    [only] = fitted
    return {only.name: np.sign(only.residual) * np.sqrt(deviances.clip(0))}
