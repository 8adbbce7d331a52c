"""The one optimiser: Newton's method with step halving, for well-scaled parameters."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError

Objective = Callable[[Floats], tuple[float, Floats, Floats]]
"""Parameters to the value, its gradient, and minus its Hessian."""


def uphill(gradient: Floats, curvature: Floats) -> Floats:
    """Newton's step or, where the objective is not concave, that with the curvatures' sizes."""
    if len(gradient):
        root, step, failed = lapack.dposv(curvature, gradient)
        if not failed and np.diag(root).min() > 1e-5 * np.diag(root).max():
            return np.asarray(step)
    eigenvalues, axes = np.linalg.eigh(curvature)
    sizes = np.maximum(np.abs(eigenvalues), 1e-13 * np.abs(eigenvalues).max(initial=1e-100))
    return np.asarray(axes @ (axes.T @ gradient / sizes))


def maximise(
    objective: Objective,
    start: Floats,
    iterations: int = 200,
    longest_step: float = 5,
    negligible_gain: float = 0,
    slack: float = 0,
) -> tuple[Floats, float]:
    """The maximiser and the maximum.

    It stops when the step vanishes, which under separation it never does. Where the top may be
    flat for harmless reasons, ``negligible_gain`` also stops it once a step promises that little.
    Where the value is approximate, a step may lower it by ``slack``.
    """
    point = start
    value, gradient, curvature = objective(point)
    for _ in range(iterations):
        step = uphill(gradient, curvature)
        longest = np.abs(step).max(initial=0)
        if longest < 2e-8 * (1 + np.abs(point).max(initial=0)):
            return point + step, value
        if gradient @ step < negligible_gain * abs(value):
            if longest < 1e-3:
                return point + step, value + float(gradient @ step) / 2
            return point, value
        step *= min(1, (longest_step + np.abs(point).max()) / longest)
        for _ in range(40):
            trial = objective(point + step)
            if trial[0] >= value - 1e-13 * abs(value) - slack:
                break
            step /= 2
        else:
            break
        point = point + step
        value, gradient, curvature = trial
    raise ConvergenceError(
        "The likelihood's maximum was not found. Look for extreme values or weights and for "
        "nearly redundant terms, or use the Bayesian fit (ss.bayes)."
    )
