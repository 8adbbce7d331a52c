"""Transforms that learn from the data, once, and then replay: scaling, polynomials, splines.

Each takes ``memory``, a dict that is empty while the design is being learnt and full afterwards.
The columns equal those of R's functions of the same names.
"""

from typing import Any

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.formula.values import Unsuitable, Value, numbers, vector, whole

Memory = dict[str, Any]


def scale(memory: Memory, /, x: Value, center: Value = True, scale: Value = True) -> Floats:
    """(x − mean) / sd, with n − 1 in the standard deviation."""
    x = vector(x)
    if not memory:
        known = x[~np.isnan(x)]
        shift = known.mean() if center is True else float(numbers(center))
        spread = np.sqrt(np.sum((known - shift) ** 2) / (len(known) - 1))
        divisor = spread if scale is True else (float(numbers(scale)) or 1.0)
        if not divisor > 0:
            raise Unsuitable("This has one value only, so it cannot be scaled.")
        memory.update(shift=float(shift), divisor=float(divisor))
    return np.asarray((x - memory["shift"]) / memory["divisor"])


def center(memory: Memory, /, x: Value) -> Floats:
    return scale(memory, x, scale=False)


def poly(memory: Memory, /, x: Value, degree: Value = 1.0, raw: Value = False) -> Floats:
    """Orthonormal polynomials by p[k+1] = (x − a[k]) p[k] − (n[k] / n[k−1]) p[k−1]."""
    x = vector(x)
    degree = whole(degree, "The degree", 1, 20)
    if raw:
        return np.asarray(x[:, None] ** np.arange(1, degree + 1))
    learning = not memory
    if learning:
        if len(np.unique(x)) <= degree:
            raise Unsuitable(f"A polynomial of degree {degree} needs more distinct values.")
        memory.update(centres=[], norms=[1.0, float(len(x))])
    centres = memory["centres"]
    norms = memory["norms"]
    previous = np.zeros_like(x)
    current = np.ones_like(x)
    columns = []
    for k in range(degree):
        if learning:
            centres.append(float(np.sum(x * current**2) / norms[k + 1]))
        following = (x - centres[k]) * current - norms[k + 1] / norms[k] * previous
        previous, current = current, following
        if learning:
            norms.append(float(np.sum(current**2)))
        columns.append(current / np.sqrt(norms[k + 2]))
    return np.column_stack(columns)


def _spline(
    memory: Memory, x: Floats, *, degree: int, inner: int, knots: Value, ends: Value
) -> Any:
    """Every B-spline on the given or equal-quantile knots, as one vector-valued function."""
    from scipy.interpolate import BSpline

    if not memory:
        low, high = (x.min(), x.max()) if ends is None else np.sort(numbers(ends).reshape(2))
        if knots is None:
            inside = x[(x >= low) & (x <= high)]
            knots = np.quantile(inside, np.linspace(0, 1, inner + 2)[1:-1])
        knots = np.sort(np.atleast_1d(numbers(knots)))
        if low == high or np.any((knots <= low) | (knots >= high)):
            raise Unsuitable(
                f"Knots must lie strictly between {low:g} and {high:g}. Lower df, or give knots=."
            )
        repeats = degree + 1
        memory["knots"] = [float(low)] * repeats + knots.tolist() + [float(high)] * repeats
    return BSpline(memory["knots"], np.eye(len(memory["knots"]) - degree - 1), degree)


def bs(
    memory: Memory,
    /,
    x: Value,
    df: Value = None,
    knots: Value = None,
    degree: Value = 3.0,
    Boundary_knots: Value = None,
) -> Floats:
    """B-splines without the first, which the intercept stands in for."""
    x = vector(x)
    degree = whole(degree, "The degree", 1, 10)
    inner = 0 if df is None else whole(df, "df", degree, 100) - degree
    spline = _spline(memory, x, degree=degree, inner=inner, knots=knots, ends=Boundary_knots)
    return np.asarray(spline(x)[:, 1:])


def ns(
    memory: Memory, /, x: Value, df: Value = None, knots: Value = None, Boundary_knots: Value = None
) -> Floats:
    """Cubic B-splines with no curvature at the boundary knots, and straight beyond them."""
    x = vector(x)
    inner = 0 if df is None else whole(df, "df", 1, 100) - 1
    spline = _spline(memory, x, degree=3, inner=inner, knots=knots, ends=Boundary_knots)
    ends = spline.t[[0, -1]]
    nearest = np.clip(x, *ends)
    basis = spline(nearest) + (x - nearest)[:, None] * spline(nearest, nu=1)
    rotation, _ = np.linalg.qr(spline(ends, nu=2)[:, 1:].T, mode="complete")
    return np.asarray(basis[:, 1:] @ rotation[:, 2:])
