"""Laplace's approximation to the likelihood of a multilevel model, with its exact gradient.

log L = Σ log f(y | index at the mode) − v′v / 2 − log det(H) / 2, where H is the precision of v at
its mode. It is exact for a normal outcome.
"""

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.split_matrix import weighted_gram
from survey_stats.estimation.mixed.model import Evaluation, MixedModel, Mode

_MODE_TOLERANCE = 1e-9
_STEP = 1e-4
"""In a whitened parameter, for the differences of the gradient that give the information."""


class Laplace:
    """Each search for the mode starts from the last one found, and the first from ``effects``."""

    nodes = 1
    slack = 1e-4
    """How far rounding may set the value at odds with the gradient."""

    def __init__(self, model: MixedModel, effects: Floats | None = None) -> None:
        self.model = model
        self._effects: Floats = np.zeros(model.starts[-1]) if effects is None else effects

    def mode(self, point: Floats) -> Mode | None:
        if mode := self.model.mode(point, self._effects, _MODE_TOLERANCE):
            self._effects = mode.effects
        return mode

    def value(self, point: Floats) -> float:
        mode = self.mode(point)
        return mode.value - self.model.log_determinant(mode.factor) / 2 if mode else -np.inf

    def _covariance_with_index(self, mode: Mode) -> Floats:
        """Of each row's own effects with its index."""
        model = self.model
        if model.hierarchy.is_nested:
            root = mode.factor.packed_root(np.sqrt(model.effect_weights))
            return np.asarray(np.einsum("iab,ib->ia", root[model.places], mode.matrix @ root))
        covariance = mode.factor.crossed_covariance(model.places)
        scaled = mode.loadings * model.effect_weights[model.places]
        return np.asarray(np.einsum("iab,ib->ia", covariance, scaled))

    def _scores(self, point: Floats, mode: Mode) -> tuple[Floats, Floats]:
        """Each row's, and the distance from the mode to the mean, to first order.

        A parameter moves the log determinant directly, and also through the mode. That distance
        carries the second part. The family's third derivatives are differences of its first.
        """
        model, family = self.model, self.model.family
        weights, curvature = model.weights.rows, mode.curvature
        size = family.link.scale if family.is_normal else 1e-3
        step = 2.0 ** np.round(np.log2(size))  # Adding a power of two rounds nothing.
        below, here, above = (
            family.derivatives(family.y, model.indices(mode.linear + h, point))
            for h in (-step, 0, step)
        )
        low, high = (np.asarray(x.curvature[0][0]) for x in (below, above))
        third = (high - low) / (2 * step)
        with_index = self._covariance_with_index(mode)
        variance = np.einsum("ia,ia->i", with_index, mode.loadings)
        # What is left of the integrand's own slope goes in too, so an inexact mode does no harm.
        pull = (weights * (here.slopes[0] - third * variance / 2)) @ mode.matrix
        skew = mode.factor.solve(pull - model.effect_weights * mode.effects)
        moved = mode.matrix @ skew

        in_index = here.slopes[0] - third * variance / 2 - curvature * moved
        in_ancillary = [
            middle
            + variance * (high - 2 * middle + low) / (2 * step**2)
            + moved * (high - low) / (2 * step)
            for low, middle, high in zip(
                below.slopes[1:], here.slopes[1:], above.slopes[1:], strict=True
            )
        ]
        in_loadings = (
            in_index[:, None] * mode.effects[model.places]
            + here.slopes[0][:, None] * skew[model.places]
            - curvature[:, None] * with_index
        )
        rows, columns = model.entries
        in_entries = model.z[:, rows] * in_loadings[:, columns]
        scores = np.column_stack([model.x * in_index[:, None], *in_ancillary, in_entries])
        return scores * weights[:, None], skew

    def evaluate(
        self, point: Floats, *, exactly: bool = False, information: Floats | None = None
    ) -> Evaluation | None:
        """Unless asked for ``exactly``, the coefficients' information leaves out the determinant.

        That is exact for a normal outcome, and otherwise near enough to steer by. The caller may
        have the ``information`` already.
        """
        if not (mode := self.mode(point)):
            return None
        scores, skew = self._scores(point, mode)
        if information is None:
            information = self._information(point, mode, scores.sum(axis=0), exactly=exactly)
        if not np.isfinite(information).all():
            return None
        return Evaluation(
            value=mode.value - self.model.log_determinant(mode.factor) / 2,
            scores=scores,
            information=information,
            means=mode.effects + skew,
            curvature=mode.curvature,
            mode=mode,
        )

    def _information(self, point: Floats, mode: Mode, score: Floats, *, exactly: bool) -> Floats:
        model = self.model
        width = model.x.shape[1]
        weighted = model.weights.rows * mode.curvature
        across = mode.matrix.T @ (model.x * weighted[:, None])
        information = np.zeros((len(point), len(point)))
        information[:width, :width] = weighted_gram(model.x, weighted)
        information[:width, :width] -= across.T @ mode.factor.solve(across)

        slopes = model.mode_slopes(point, mode)

        def score_beside(k: int, step: float) -> Floats:
            beside = point + step * np.eye(len(point))[k]
            # The first-order guess is off by the step squared, so it seldom needs mending.
            near = model.mode(beside, mode.effects + step * slopes[:, k], _STEP**1.5)
            return (
                self._scores(beside, near)[0].sum(axis=0) if near else np.full(len(point), np.nan)
            )

        for k in range(0 if exactly and not model.family.is_normal else width, len(point)):
            if exactly:
                bend = (score_beside(k, -_STEP) - score_beside(k, _STEP)) / (2 * _STEP)
            else:
                bend = (score - score_beside(k, _STEP)) / _STEP
            information[k] = information[:, k] = bend
        return information
