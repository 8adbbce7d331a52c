"""The bivariate probit by full-information maximum likelihood."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import CollinearityError, ConvergenceError, SeparationError, listing
from survey_stats.models import covariance, identification
from survey_stats.models.bivariate.fit import BiprobitFit
from survey_stats.models.bivariate.likelihood import BivariateLikelihood
from survey_stats.models.bivariate.profile import EDGE, Profile, climb
from survey_stats.models.bivariate.system import learn_system
from survey_stats.models.equation import Equation
from survey_stats.models.likelihood_fit import Maximum, choose_sample
from survey_stats.models.parametric import parameter_table
from survey_stats.models.question import Treatment
from survey_stats.models.sample import Sample, Sampling
from survey_stats.models.uncertainty import Asymptotic

_PILOT_ROWS = 3000
_WEAK_ERROR = {"recursive": 0.1, "unrelated": 0.5}
"""A standard error of athrho above which the whole profile is searched."""


@dataclass(frozen=True)
class Problem:
    """The equations and their likelihood, on whitened columns."""

    sample: Sample
    equations: tuple[Equation, ...]
    treatment: Treatment | None
    model: BivariateLikelihood
    whiten: Floats

    @classmethod
    def of(
        cls,
        sample: Sample,
        equations: tuple[Equation, ...],
        treatment: Treatment | None,
        matrices: Sequence[Floats],
        y: Floats,
    ) -> "Problem":
        """The matrices are whitened in place, which spares a copy of the largest arrays."""

        def whiten(i: int) -> Floats:
            part, columns = (
                identification.whitening(matrices[i], equations[i].model_matrix.names),
                matrices[i].T,
            )
            for start in range(0, columns.shape[1], 4096):
                columns[:, start : start + 4096] = part.T @ columns[:, start : start + 4096]
            return part

        parts = parallel.map_blocks(whiten, range(2))
        first, second = (np.ascontiguousarray(x.T) for x in matrices)
        model = BivariateLikelihood((first, second), 2 * y - 1, sample.unit_weights)
        return cls(sample, equations, treatment, model, linalg.block_diag(*parts, 1))

    def check_separation(self) -> None:
        for equation, signs in zip(self.equations, self.model.signs, strict=True):
            x, names = equation.model_matrix.build(self.sample.data), equation.model_matrix.names
            try:
                identification.check_separation(x, (signs + 1) / 2, names, equation.outcome.name)
            except SeparationError as problem:
                raise SeparationError(str(problem).replace('penalty="firth" or ', "")) from None


def _start(profile: Profile) -> Floats:
    """Two separate probits or, for many rows, the whole model on a few thousand of them."""
    if (step := len(profile.model.weights) // _PILOT_ROWS) > 2:
        with suppress(ConvergenceError):
            pilot = Profile(profile.model.thinned(step))
            start = climb(pilot.model, pilot.at(0.0)[0])[0]
            profile.separate = pilot.at(0.0)[0][:-1]
            return start
    return profile.at(0.0)[0]


def _maximise(
    problem: Problem, profile: Profile
) -> tuple[Floats, float, Floats | None, list[float]]:
    """The estimate, its log likelihood, its information unless at the boundary, and all peaks."""
    model, treatment = problem.model, problem.treatment
    try:
        point, value, information = climb(model, _start(profile))
    except ConvergenceError:
        problem.check_separation()
    else:
        profile.known[float(point[-1])] = point, value
        error = np.sqrt(np.linalg.inv(information)[-1, -1])
        weak = error > _WEAK_ERROR["recursive" if treatment else "unrelated"]
        if not (weak or abs(point[-1]) > 2 or (treatment and not treatment.excluded)):
            return point, value, information, []
    try:
        return _search(profile)
    except ConvergenceError:
        names = np.array(parameter_table(problem.equations).index[:-1])
        point = max(
            profile.known.values(), key=lambda known: known[1], default=(np.zeros(len(names) + 1),)
        )[0]
        flattest = (
            problem.whiten[:-1, :-1] @ np.linalg.eigh(model.objective(point)[2][:-1, :-1])[1][:, 0]
        )
        share = np.abs(flattest) / np.linalg.norm(problem.whiten[:-1], axis=1)
        raise ConvergenceError(
            "The likelihood has no clear maximum: it is flattest in "
            f"{listing(names[share > 0.3 * share.max()])}. "
            "Drop or merge rare levels there, or use ss.bayes.biprobit."
        ) from None


def _search(profile: Profile) -> tuple[Floats, float, Floats | None, list[float]]:
    if np.ptp(profile.curve()) < 1e-6:
        raise CollinearityError(
            "Every value of rho fits equally well, so the treatment's effect cannot be told from "
            "the correlation. Add a predictor of the treatment that is not in the other equation."
        )
    peaks = profile.peaks()
    point, value = profile.at(peaks[0])
    if abs(peaks[0]) == EDGE:
        return point, value, None, peaks
    point, value, information = climb(profile.model, point)
    profile.known[float(point[-1])] = point, value
    return point, value, information, peaks


def biprobit(
    first: str,
    second: str,
    data: pd.DataFrame,
    *,
    weights: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    subpop: str | None = None,
    vce: str | None = None,
    lonely_psu: str | None = None,
) -> BiprobitFit:
    """Fit two probits with correlated errors, by full-information maximum likelihood.

    Parameters
    ----------
    first, second
        The two formulas, in either order. If one's outcome is a predictor in the other, the
        model is recursive; otherwise it is seemingly unrelated.
    data, weights, cluster, strata, subpop, vce, lonely_psu
        As for `survey_stats.logit`.

    Examples
    --------
    >>> table = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1], "b": [0, 0, 1, 0, 1, 1]})
    >>> fit = biprobit("a ~ 1", "b ~ 1", table)  # rho is the tetrachoric correlation
    >>> round(fit.rho, 6), round(float(fit.predict(table, outcome="b | a")[0]), 6)
    (0.5, 0.666667)
    """
    options = {"weights": weights, "cluster": cluster, "strata": strata, "subpop": subpop}
    options |= {"vce": vce, "lonely_psu": lonely_psu}
    formulas, sample = choose_sample([first, second], data, Sampling(**options))
    with parallel.single_threaded_blas():
        problem = Problem.of(sample, *learn_system(formulas, sample.data))
        model, whiten, profile = problem.model, problem.whiten, Profile(problem.model)
        point, value, information, peaks = _maximise(problem, profile)

    if information is None:
        unknown = np.full_like(whiten, np.nan)
        uncertainty = Asymptotic(whiten @ point, unknown, covariance.design_df(sample))
        design_effect, aic = 1.0, None if weights else -2 * value + 2 * len(point)
    else:
        uncertainty, aic = Maximum(point, value, information, whiten).inference(
            problem.equations,
            sample,
            lambda: covariance.score_variance(model.score_obs(point), sample),
        )
        design_effect = np.sum(uncertainty.root[-1] ** 2) / np.linalg.inv(information)[-1, -1]
    return BiprobitFit(
        sample=sample,
        uncertainty=uncertainty,
        refitter=partial(biprobit, first, second, **options),
        equations=problem.equations,
        treatment=problem.treatment,
        llf=float(value * sample.weights.mean()),
        aic=aic,
        peaks=tuple(peaks),
        _profile=profile,
        _whiten=whiten,
        _rho_design_effect=float(design_effect),
    )
