"""Finding the highest maximum of a bivariate probit's likelihood, which may have several."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import CollinearityError, ConvergenceError, listing
from survey_stats.estimation.likelihood import check_separation
from survey_stats.families.bivariate.likelihood import BivariateLikelihood
from survey_stats.families.bivariate.profile import EDGE, Peak, RhoProfile, climb
from survey_stats.models.regression import Prepared

_PILOT_ROWS = 3000
_PILOT_GAIN = 1e-4
"""Nearer to its own maximum than this, a pilot is no nearer to that of all the rows."""
_WEAK_IF_RECURSIVE, _WEAK_IF_UNRELATED = 0.1, 0.5
"""A standard error of athrho above which the whole profile is searched."""


class Search(NamedTuple):
    best: Peak
    peaks: list[float]
    """The athrho of each maximum, highest first, if the profile had to be searched."""


def whitened_likelihood(prepared: Prepared) -> BivariateLikelihood:
    """The matrices are whitened in place, which spares a copy of the largest arrays."""

    def whiten(k: int) -> Floats:
        columns = prepared.matrices[k].T
        for start in range(0, columns.shape[1], 4096):
            rows = slice(start, start + 4096)
            columns[:, rows] = prepared.whitening[k].T @ columns[:, rows]
        return np.ascontiguousarray(columns)

    first, second = parallel.map_blocks(whiten, range(2))
    spec = prepared.spec
    return BivariateLikelihood((first, second), 2 * spec.y - 1, spec.sample.unit_weights)


def _start(profile: RhoProfile) -> Floats:
    """Two separate probits or, for many rows, the whole model on a few thousand of them."""
    if (step := len(profile.likelihood.weights) // _PILOT_ROWS) > 2:
        with suppress(ConvergenceError):
            pilot = RhoProfile(profile.likelihood.thinned(step), gain=_PILOT_GAIN)
            separate = pilot.at(0.0).point
            start = climb(pilot.likelihood, separate, _PILOT_GAIN).point
            profile.separate = separate[:-1]
            return start
    return profile.at(0.0).point


def _is_beyond_doubt(peak: Peak, excluded: Sequence[str] | None) -> bool:
    assert peak.information is not None
    error = np.sqrt(np.linalg.inv(peak.information)[-1, -1])
    if abs(peak.point[-1]) > 2:
        return False
    if excluded is None:
        return bool(error <= _WEAK_IF_UNRELATED)
    return bool(excluded and error <= _WEAK_IF_RECURSIVE)


def _along_profile(profile: RhoProfile) -> Search:
    if np.ptp(profile.curve()) < 1e-6:
        raise CollinearityError(
            "Every value of rho fits equally well, so it cannot be told from the coefficients. "
            "Add a predictor of the treatment, or the selection, that is not in the other equation."
        )
    peaks = profile.peaks()
    best = profile.at(peaks[0])
    if abs(peaks[0]) < EDGE:
        best = profile.climb_from(best.point)
    return Search(best, peaks)


def _flattest(prepared: Prepared, profile: RhoProfile) -> list[str]:
    """The coefficients along which the likelihood changes least, at the best point found."""
    whiten = prepared.whiten[:-1, :-1]
    point: Floats = np.zeros(len(whiten) + 1)
    if profile.known:
        point = max(profile.known.values(), key=lambda peak: peak.value).point
    _, _, information = profile.likelihood.objective(point)
    direction = whiten @ np.linalg.eigh(information[:-1, :-1]).eigenvectors[:, 0]
    share = np.abs(direction) / np.linalg.norm(whiten, axis=1)
    return list(prepared.spec.parameters.index[:-1][share > 0.3 * share.max()])


def search(prepared: Prepared, profile: RhoProfile, excluded: Sequence[str] | None) -> Search:
    try:
        nearest = profile.climb_from(_start(profile))
    except ConvergenceError:
        check_separation(prepared.spec)
    else:
        if _is_beyond_doubt(nearest, excluded):
            return Search(nearest, [])
    try:
        return _along_profile(profile)
    except ConvergenceError:
        raise ConvergenceError(
            "The likelihood has no clear maximum: it is flattest in "
            f"{listing(_flattest(prepared, profile))}. "
            "Drop or merge rare levels there, or use the Bayesian fit (ss.bayes)."
        ) from None
