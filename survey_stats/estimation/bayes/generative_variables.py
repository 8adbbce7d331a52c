"""Dimensions, data and priors, as variables of the PyMC model that is being built."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from survey_stats.core.arrays import Floats
from survey_stats.multilevel.priors import EXPONENTIAL, LOG_NORMAL, Prior, as_array

_AS_GOOD_AS_NORMAL = 1e9
"""The degrees of freedom of a normal prior that shares a vector with Student's t."""


class Rescaled(Transform):
    """The sampler moves in these units.

    PyMC starts its chains up to one unit from the prior's centre. For the slope of an income in
    dollars, the likelihood is zero there.
    """

    name = "rescaled"
    ndim_supp = 0

    def __init__(self, unit: Floats | float) -> None:
        self.unit = unit

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / self.unit

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self.unit

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + np.log(self.unit)


def dimension(name: str, labels: Sequence[Any]) -> str:
    pm.modelcontext(None).add_coord(name, list(labels))
    return name


def data(name: str, values: np.ndarray, *dims: str) -> Any:
    """Over the rows. Equations that have the same data under the same name share it."""
    known = pm.modelcontext(None).named_vars
    return known[name] if name in known else pm.Data(name, values, dims=("row", *dims))


def unbounded(name: str, prior: Prior | Sequence[Prior], shift: Any = 0, **keywords: Any) -> Any:
    """A normal or t variable, or a vector of them. ``shift`` is added to the centre."""
    df, centre, scale = as_array([prior])[0] if isinstance(prior, Prior) else as_array(prior).T
    if np.isinf(df).all():
        return pm.Normal(name, mu=centre + shift, sigma=scale, **keywords)
    df = np.minimum(df, _AS_GOOD_AS_NORMAL)
    return pm.StudentT(name, nu=df, mu=centre + shift, sigma=scale, **keywords)


def deviation(name: str, prior: Prior) -> Any:
    """A standard deviation."""
    if prior.df == EXPONENTIAL:
        return pm.Exponential(name, scale=prior.scale)
    if prior.df == LOG_NORMAL:
        return pm.LogNormal(name, mu=math.log(prior.centre), sigma=prior.scale)
    if math.isinf(prior.df):
        return pm.HalfNormal(name, sigma=prior.scale)
    return pm.HalfStudentT(name, nu=prior.df, sigma=prior.scale)


def correlation(name: str, shape: Floats | float, **keywords: Any) -> Any:
    """Under the density (1 − r²)^(shape − 1), (r + 1) / 2 has a beta distribution."""
    return 2 * pm.Beta(f"{name}_unit", alpha=shape, beta=shape, **keywords) - 1
