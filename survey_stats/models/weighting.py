"""Sampling weights and clusters in a multilevel model.

Weights that differ between groups would pass for differences between those groups, so the model is
fitted under working weights. Its coefficients are then moved to where the whole weights put them.
"""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import linalg, sparse, special

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.multilevel import Likelihood, Multilevel
from survey_stats.models import covariance
from survey_stats.models.links import LOGIT, Link
from survey_stats.models.sample import Sample
from survey_stats.models.uncertainty import Asymptotic

_NODES, _CHANCES = special.roots_hermitenorm(32)
_PRIOR_ROWS = 30
"""A group's design effect is shrunk to the survey's as if it had this many more rows."""


def _shrunken_means(values: Floats, codes: Ints) -> Floats:
    """Each row's group mean, as the best linear predictor of one-way analysis of variance."""
    known = codes >= 0
    _, group = np.unique(codes[known], return_inverse=True)
    sizes, own = np.bincount(group), values[known]
    if not 1 < len(sizes) < len(own):
        return np.zeros(len(values))
    means = np.bincount(group, own) / sizes - own.mean()
    within = np.sum((own - own.mean() - means[group]) ** 2) / (len(own) - len(sizes))
    excess = sizes @ means**2 - (len(sizes) - 1) * within
    between = max(excess / (len(own) - sizes @ sizes / len(own)), 0)
    found = np.zeros(len(values))
    found[known] = (means * between / (between + within / sizes + 1e-12))[group]
    return found


def working_weights(weights: Floats, x: Floats, groups: Sequence[Ints]) -> Floats:
    """What is left of the weights given the predictors and the groups, coarsest first.

    These are the q-weights of Pfeffermann and Sverchkov (1999), scaled to add up to each finest
    group's effective size. A weight of zero stays zero.
    """
    used = weights > 0
    if np.ptp(weights[used]) == 0:
        return 1.0 * used
    logs = np.log(weights[used] / weights[used].mean())
    columns = np.column_stack([np.ones(len(logs)), x[used]])
    logs -= columns @ np.linalg.lstsq(columns, logs)[0]
    for codes in groups:
        logs -= _shrunken_means(logs, codes[used])
    left = np.exp(logs) / np.exp(logs).mean()
    finest = groups[-1][used] + 1 if groups else np.zeros(len(left), np.intp)
    totals = np.bincount(finest, left) + _PRIOR_ROWS
    squares = np.bincount(finest, left**2) + _PRIOR_ROWS * np.mean(left**2)
    found = np.zeros(len(weights))
    found[used] = left * (totals / squares)[finest]
    return found


def respondents_scores(x: sparse.csr_array, slopes: Floats, respondents: int) -> Floats:
    """Each respondent's score in the coefficients, summed over their indices."""
    adding = sparse.hstack([sparse.eye_array(respondents)] * (len(slopes) // respondents))
    return np.asarray((adding @ sparse.diags_array(slopes) @ x).toarray())


def design_correction(
    model: Multilevel,
    index: Floats,
    *,
    unweighted: Likelihood,
    weights: Floats,
    working: Floats,
    sample: Sample,
) -> Asymptotic:
    """What to add to coefficients that were fitted under working weights, with its variance.

    The shift solves the weighted score equations with the effects held fixed. Its variance is the
    sandwich of the difference between the two estimators, and adds to the model's own.
    """
    x, copies = model.x, model.x.shape[0] // len(weights)
    weights = weights * working.sum() / weights.sum()

    def at(shift: Floats, row_weights: Floats) -> tuple[Floats, Floats]:
        slopes, curvature = unweighted.derivatives(index + x @ shift)
        tiled = np.tile(row_weights, copies)
        information = (x.T @ sparse.diags_array(tiled) @ curvature @ x).toarray()
        scores = respondents_scores(x, tiled * slopes, len(weights))
        return scores, information + model.prior_precision

    shift = np.zeros(model.coefficients)
    fitted_scores, fitted_information = at(shift, working)
    for _ in range(25):
        scores, information = at(shift, weights)
        gradient = (scores - fitted_scores).sum(axis=0) - model.prior_precision @ shift
        step = linalg.solve(information, gradient, assume_a="sym")
        shift = shift + step / max(1, np.abs(x @ step).max())
        if gradient @ step < 1e-8:
            break
    influence = scores @ np.linalg.inv(information)
    influence -= fitted_scores @ np.linalg.inv(fitted_information)
    return Asymptotic(
        shift, covariance.symmetric_root(covariance.score_variance(influence, sample))
    )


def clusters_within(sample: Sample, places: Collection[str], areas: Ints | None) -> Ints | None:
    """Each row's cluster, unless the clusters are places themselves, or are made of whole areas."""
    if not (name := sample.sampling.cluster) or frames.spelling(name, places):
        return None
    clusters = np.unique(sample.units.of_row, return_inverse=True)[1]
    if clusters.max() + 1 == len(clusters):
        return None
    if areas is not None and (known := areas >= 0).any():
        pairs = np.unique(np.column_stack([areas, clusters])[known], axis=0)
        if len(np.unique(pairs[:, 1])) < len(pairs) == len(np.unique(pairs[:, 0])):
            return None
    return clusters


def attenuation(sd: Floats, link: Link, share: float) -> Floats:
    """What turns an index within clusters into the population-averaged one.

    For a probit it is exact. For a logit it is exact for people as likely to have the outcome as
    the survey's ``share``; at a share near a half, the errors on either side cancel.
    """
    if link.name != LOGIT.name:
        return 1 / np.sqrt(1 + sd**2)
    averaged = max(abs(special.logit(np.clip(share, 1e-4, 1 - 1e-4))), 0.5)
    factor = np.ones_like(sd)
    for _ in range(3):
        within = (averaged / factor)[..., None] + np.multiply.outer(sd, _NODES)
        factor = (
            factor * special.logit(special.expit(within) @ _CHANCES / _CHANCES.sum()) / averaged
        )
    return factor
