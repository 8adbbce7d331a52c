"""The normal and bivariate normal log-CDFs in PyTensor, differentiable far into the tails."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_NEGLIGIBLE = 25.0
"""A fall in the log of an integrand beyond which it adds nothing."""


def log_cdf(x: Any) -> Any:
    """log Φ(x). Each branch sees only its own half line, so neither spoils the gradient."""
    below = pt.switch(x < 0, -x, 0) / np.sqrt(2)
    above = pt.switch(x < 0, 0, x) / np.sqrt(2)
    return pt.switch(x < 0, pt.log(pt.erfcx(below) / 2) - below**2, pt.log1p(-pt.erfc(above) / 2))


def bivariate_log_cdf(h: Any, k: Any, t: Any) -> Any:
    """log Φ₂(h, k) at correlation tanh(t), by Gauss–Legendre quadrature of Plackett's identity.

    The integrand is that of ``bivariate/cdf.py``. A positive correlation is reached from zero,
    where Φ₂ is Φ(h) Φ(k), and a negative one from −1, where it is P(−k < Z < h). Nothing cancels.
    """
    h, k, t = pt.broadcast_arrays(h, k, t)
    a, b, c = (h - k) ** 2 / 8, (h + k) ** 2 / 8, (h**2 + k**2) / 4
    is_negative = t < 0

    spent = _NEGLIGIBLE + a * pt.exp(2 * t) + b * pt.exp(-2 * t)
    far_below = pt.maximum(pt.log(b / spent + 1e-300) / 2, t - _NEGLIGIBLE)
    start = disconnected_grad(pt.switch(is_negative, far_below, 0))
    half_width = (t - start) / 2
    s = start[..., None] + half_width[..., None] * (_NODES + 1)
    exponents = -a[..., None] * pt.exp(2 * s) - b[..., None] * pt.exp(-2 * s) - c[..., None]

    # At the start, Φ₂ is exp(added) − exp(taken).
    lesser, greater = pt.switch(h < k, h, k), pt.switch(h < k, k, h)
    has_interval = is_negative & (h + k >= 0)
    at_minus_one = pt.switch(has_interval, log_cdf(lesser), -np.inf)
    added = pt.switch(is_negative, at_minus_one, log_cdf(h) + log_cdf(k))
    taken = pt.switch(has_interval, log_cdf(-greater), -np.inf)

    largest = disconnected_grad(pt.maximum(added, exponents.max(axis=-1)))
    heights = pt.exp(exponents - largest[..., None]) / pt.cosh(s)
    integral = half_width * (heights * _WEIGHTS).sum(axis=-1) / (2 * np.pi)
    # Where the interval just closes, it and the integral have opposite kinks. Each gives half.
    share = pt.switch(is_negative & pt.eq(h + k, 0), 0.5, 1)
    at_start = share * (pt.exp(added - largest) - pt.exp(taken - largest))
    return largest + pt.log(at_start + integral)
