"""The weighted binary likelihood as a statsmodels model, and its maximum."""

import warnings
from collections.abc import Callable

import numpy as np
from statsmodels.base.model import LikelihoodModel

from survey_stats.core.arrays import Floats
from survey_stats.models import newton
from survey_stats.models.links import Link


class BinaryLikelihood(LikelihoodModel):
    """Σ w log F(±x′β).

    statsmodels' own Logit and Probit take no weights, and its Probit clips probabilities at
    2e-16, which stops an outlying row from pulling on the estimate as it does in Stata.
    """

    def __init__(self, y: Floats, x: Floats, weights: Floats, link: Link) -> None:
        super().__init__(y, x, hasconst=False)
        self.sign, self.weights, self.link = 2 * y - 1, weights, link

    def loglike(self, params: Floats) -> float:
        return float(self.weights @ self.link.log_cdf(self.sign * (self.exog @ params)))

    def score_obs(self, params: Floats) -> Floats:
        return np.asarray(self.exog * self._slopes(params)[:, None])

    def score(self, params: Floats) -> Floats:
        return np.asarray(self._slopes(params) @ self.exog)

    def hessian(self, params: Floats) -> Floats:
        _, curvature = self.link.derivatives(self.exog @ params, self.sign)
        return -weighted_gram(self.exog, self.weights * curvature)

    def _slopes(self, params: Floats) -> Floats:
        return np.asarray(
            self.weights * self.sign * self.link.hazard(self.sign * (self.exog @ params))
        )

    def objective(self, params: Floats) -> tuple[float, Floats, Floats]:
        return self.loglike(params), self.score(params), -self.hessian(params)


def weighted_gram(x: Floats, weights: Floats) -> Floats:
    """x′ diag(weights) x for weights that are not negative."""
    scaled = x * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def maximum_likelihood(model: BinaryLikelihood, check_separation: Callable[[], None]) -> Floats:
    """The estimate, for a model whose columns are whitened.

    Under separation the steps never shrink, or the information vanishes along some direction.
    Only then is the exact but slow check made; if it finds nothing, damped steps take over.
    """
    start = np.zeros(model.exog.shape[1])
    try:
        with warnings.catch_warnings(action="ignore"):
            result = model.fit(start, maxiter=20, disp=False, ridge_factor=0, skip_hessian=True)
        information = -result.mle_retvals["Hessian"]
        if result.mle_retvals["converged"] and abs(np.linalg.eigvalsh(information)).min() > 1e-9:
            return np.asarray(result.params)
    except (np.linalg.LinAlgError, ValueError):
        pass  # A singular or infinite Hessian is a reason for the careful path too.
    check_separation()
    return newton.maximise(model.objective, start)[0]
