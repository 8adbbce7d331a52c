"""The maximum of a linear multilevel model's likelihood, found without a pass over the rows.

Let Θ be Λ over the residual SD. Given Θ, it and the coefficients have closed forms, which need
only cross-products.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.estimation import newton
from survey_stats.estimation.mixed.model import MixedModel
from survey_stats.estimation.mixed.normal_products import CrossedProducts, NestedProducts

_STEP = 1e-4
_COMPLEX_STEP = 1e-20
_ITERATIONS = 40
_SIZES = (0.1, 0.2, 0.4, 1.0)
"""Of the diagonal of Θ, from which the search starts at the best."""


class _Best(NamedTuple):
    """For each of several Θ."""

    value: Floats
    """The log likelihood, but for a constant."""
    change: Floats
    """In the coefficients, from the fit without groups."""
    sigma: Floats


@dataclass(frozen=True, kw_only=True)
class NormalProfile:
    """The family's one ancillary parameter is the log of the residual SD."""

    model: MixedModel
    start: Floats
    """A point whose fixed part is the fit without groups."""
    products: NestedProducts | CrossedProducts
    total_weight: float

    @classmethod
    def of(cls, model: MixedModel, start: Floats) -> Self:
        """y is the residual of the fit without groups, so that its mean costs no digits."""
        columns = np.column_stack([model.x, model.family.y[0] - model.fixed_index(start)])
        kind = NestedProducts if model.hierarchy.is_nested else CrossedProducts
        return cls(
            model=model,
            start=start,
            products=kind.of(model, columns),
            total_weight=float(model.weights.rows.sum()),
        )

    def _triangles(self, entries: Floats) -> Floats:
        width, (rows, columns) = self.model.z.shape[1], self.model.entries
        found = np.zeros((len(entries), width, width), entries.dtype)
        found[:, rows, columns] = entries
        return found

    def _given(self, entries: Floats) -> _Best:
        """Each row has the entries of one Θ."""
        schur, log_determinant = self.products.reduced(self._triangles(entries))
        change = np.linalg.solve(schur[:, :-1, :-1], schur[:, :-1, -1:])[..., 0]
        variance = (schur[:, -1, -1] - np.vecdot(change, schur[:, :-1, -1])) / self.total_weight
        value = -(self.total_weight * np.log(variance) + log_determinant) / 2
        return _Best(value, change, np.sqrt(variance))

    def _objective(self, entries: Floats) -> tuple[float, Floats, Floats]:
        count = len(entries)
        steps = _STEP * np.eye(count)
        a, b = np.nonzero(np.tri(count, k=-1))
        moves = np.vstack([np.zeros(count), steps, -steps, steps[a] + steps[b]])
        values = self._given(entries + moves).value
        [value], up, down, corners = np.split(values, [1, 1 + count, 1 + 2 * count])
        curvature = np.diag(2 * value - up - down)
        curvature[a, b] = curvature[b, a] = up[a] + up[b] - value - corners
        if not np.isfinite(curvature).all():
            return -np.inf, entries, np.eye(count)
        return float(value), (up - down) / (2 * _STEP), curvature / _STEP**2

    def maximum(self) -> Floats:
        """The model's point."""
        model = self.model
        entries = self.start[model.first_entry :]
        for k in np.flatnonzero(entries):  # Far from its maximum the profile is not concave.
            trials = np.tile(entries, (len(_SIZES), 1))
            trials[:, k] = _SIZES
            entries = trials[np.argmax(self._given(trials).value)]
        entries, _ = newton.maximise(
            self._objective, entries, _ITERATIONS, 1, negligible_gain=1e-12
        )
        _, [change], [sigma] = self._given(entries[None])
        in_units = entries * sigma / model.family.link.scale
        return np.concatenate([self.start[: len(change)] + change, [np.log(sigma)], in_units])

    def information(self, point: Floats) -> Floats | None:
        """In the model's own parameters; None for crossed terms.

        It is the central difference of exact slopes. Those in the variances are by a complex step:
        f′(x) is the imaginary part of f(x + ih) / h, which has no difference to lose digits in.
        """
        products, width = self.products, self.model.x.shape[1]
        if not isinstance(products, NestedProducts):
            return None
        residual = np.append(self.start[:width] - point[:width], 1)
        variances = point[width:]
        axes = np.eye(len(variances))

        def scaled(own: NestedProducts, points: Floats) -> tuple[Floats, Floats]:
            """The Schur complement over sigma², and the rest of minus twice the log likelihood."""
            log_sigma = points[:, :1]
            entries = points[:, 1:] * self.model.family.link.scale / np.exp(log_sigma)
            schur, log_determinant = own.reduced(self._triangles(entries))
            rest = log_determinant + 2 * self.total_weight * log_sigma[:, 0]
            return schur / np.exp(2 * log_sigma[..., None]), rest

        found = np.empty((len(point), len(point)))
        moves = _STEP * np.vstack([np.zeros_like(variances), axes, -axes])
        schur, _ = scaled(products, variances + moves)
        found[:width, :width] = schur[0, :-1, :-1]
        up, down = np.split(schur[1:, :-1] @ residual, 2)
        found[width:, :width] = (down - up) / (2 * _STEP)
        found[:width, width:] = found[width:, :width].T

        a, b = np.nonzero(np.tri(len(variances)))
        probes = variances + 1j * _COMPLEX_STEP * axes[a]
        probes = np.vstack([probes + _STEP * axes[b], probes - _STEP * axes[b]])
        squares, rest = scaled(products.combined(residual), probes)
        up, down = np.split(-(squares.ravel() + rest).imag / (2 * _COMPLEX_STEP), 2)
        found[width + a, width + b] = found[width + b, width + a] = (down - up) / (2 * _STEP)
        return found
