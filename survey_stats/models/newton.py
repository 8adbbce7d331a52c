"""Newton's method with step halving, for objectives on well-scaled parameters."""

from collections.abc import Callable

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError

Objective = Callable[[Floats], tuple[float, Floats, Floats]]
"""Parameters to the value, its gradient, and minus its Hessian."""


def maximise(
    objective: Objective,
    start: Floats,
    iterations: int = 200,
    longest_step: float = 5,
    negligible_gain: float = 0,
) -> tuple[Floats, float]:
    """The maximiser and the maximum.

    It stops when the step vanishes, which under separation it never does. Where the top may be
    flat for harmless reasons, ``negligible_gain`` also stops it once a step promises that little.
    """
    point = start
    value, gradient, curvature = objective(point)
    for _ in range(iterations):
        eigenvalues, axes = np.linalg.eigh(curvature)
        # Taking sizes alone keeps the step uphill where the objective is not concave.
        sizes = np.maximum(np.abs(eigenvalues), 1e-13 * np.abs(eigenvalues).max(initial=1e-100))
        step = axes @ (axes.T @ gradient / sizes)
        longest = np.abs(step).max(initial=0)
        if longest < 1e-9 * (1 + np.abs(point).max(initial=0)):
            return point + step, value
        if gradient @ step < negligible_gain * abs(value):
            return point + step * (longest < 1e-3), value
        step *= min(1, (longest_step + np.abs(point).max()) / longest)
        for _ in range(40):
            trial = objective(point + step)
            if trial[0] >= value - 1e-13 * abs(value):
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
