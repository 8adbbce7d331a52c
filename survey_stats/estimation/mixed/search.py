"""The maximum of a multilevel likelihood, and the choice of a rule that is accurate enough."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import ConvergenceError, LimitError, OptionError
from survey_stats.estimation import jackknife, newton
from survey_stats.estimation.mixed.laplace import Laplace
from survey_stats.estimation.mixed.model import Evaluation, MixedModel
from survey_stats.estimation.mixed.normal_products import NestedProducts
from survey_stats.estimation.mixed.normal_profile import NormalProfile
from survey_stats.estimation.mixed.options import FEWEST_NODES
from survey_stats.estimation.mixed.quadrature import Quadrature

Rule = Laplace | Quadrature

_NODES = (FEWEST_NODES, 7, 11, 15, 21, 31, 45, 65)
_AFFORDABLE = 30_000_000
"""Rows times points, for the default. One or two effects to a row always get `_ALWAYS` points."""
_ALWAYS = 11
_MOST_WORK = 300_000_000
_SETTLED = 1e-4
"""The squared distance between two rules' estimates, in standard errors."""
_NEAR = 1e-2
"""The same, when no finer rule is affordable."""
_EXACT = 1e-10
"""The same, for an estimate that needs no further step."""
_START = 0.5
_SMALLER_STARTS = np.geomspace(_START, 0.05, 12)
_ITERATIONS = 80


@dataclass(frozen=True, kw_only=True)
class MixedMaximum:
    model: MixedModel
    point: Floats
    at: Evaluation
    nodes: int
    is_settled: bool = True
    """False if the estimates still moved under the finest rule that was affordable."""

    @property
    def is_free(self) -> Mask:
        """Which parameters are not in a column of Λ that is zero, and so on the boundary."""
        first, (_, columns) = self.model.first_entry, self.model.entries
        evidence = (self.point**2 * np.abs(np.diag(self.at.information)))[first:]
        is_zero = (np.bincount(columns, evidence) < _SETTLED) & (
            np.bincount(columns, self.point[first:] ** 2) < 0.02**2
        )
        return np.append(np.ones(first, dtype=bool), ~is_zero[columns])

    def without(self, rows: Mask, typical: Floats) -> Floats | None:
        """The free parameters' estimate without some whole top-level groups, by one Newton step."""
        free = self.is_free
        with np.errstate(all="ignore"):
            at = _rule(self.model.without(rows), self.nodes).evaluate(self.point)
        if at is None:
            return None
        estimate, score = self.point[free], at.score[free]
        sizes, axes = np.linalg.eigh(at.information[np.ix_(free, free)])
        information = (axes * np.abs(sizes)) @ axes.T

        def quadratic(point: Floats) -> tuple[float, Floats, Floats]:
            step = point - estimate
            value = at.value + step @ (score - information @ step / 2)
            return float(value), score - information @ step, information

        return jackknife.reestimated(quadratic, estimate, typical[free])


def _rule(model: MixedModel, nodes: int) -> Rule:
    return Laplace(model) if nodes == 1 else Quadrature(model, nodes)


def _not_found() -> ConvergenceError:
    return ConvergenceError(
        "The multilevel likelihood's maximum was not found. A variance may be too large to "
        "estimate, or the groups too few or too small for this many varying terms. Simplify the "
        "group terms, as with (x || group), or use the Bayesian fit (ss.bayes)."
    )


def _climb(rule: Rule, start: Floats, gain: float, at: Evaluation | None = None) -> Floats:
    """Until a step promises less than ``gain``. ``at`` is the start's evaluation, if it is known.

    A column of Λ has no slope at zero, so Newton's method can stop at a minimum there.
    """
    last = at or rule.evaluate(start)
    if last is None:
        raise _not_found()
    known = np.zeros_like(start)

    def objective(change: Floats) -> tuple[float, Floats, Floats]:
        nonlocal last, known
        if change is not known:
            last, known = rule.evaluate(start + change), change
        if last is None:
            return -np.inf, change, np.eye(len(change))
        return last.value, last.score, last.information

    relative, change = gain / abs(last.value), known
    for _ in range(4):
        try:
            change, _ = newton.maximise(
                objective, change, _ITERATIONS, 1, negligible_gain=relative, slack=rule.slack
            )
        except ConvergenceError:
            break
        if last is None:
            break
        sizes, axes = np.linalg.eigh(last.information)
        if sizes[0] > -1e-3:
            return start + change
        change = change + 0.1 * axes[:, 0]
    raise _not_found()


def _by(rule: Rule, start: Floats) -> MixedMaximum:
    point = _climb(rule, start, 1e-8)
    if (at := rule.evaluate(point, exactly=True)) is None:
        raise _not_found()
    return MixedMaximum(model=rule.model, point=point, at=at, nodes=rule.nodes)


def _of_normal(model: MixedModel, start: Floats) -> MixedMaximum:
    """The profile's maximum is checked on the rows, and is otherwise only a start."""
    rule = Laplace(model)
    with suppress(ConvergenceError, np.linalg.LinAlgError):
        profile = NormalProfile.of(model, start)
        point = profile.maximum()
        if at := rule.evaluate(point, exactly=True, information=profile.information(point)):
            is_peak = np.linalg.eigvalsh(at.information)[0] > 0
            if is_peak and at.score @ newton.uphill(at.score, at.information) < _EXACT:
                return MixedMaximum(model=model, point=point, at=at, nodes=1)
            start = point
    return _by(rule, start)


def _nearer_start(model: MixedModel, start: Floats) -> Floats:
    """With smaller variances, if the likelihood's normal approximation is highest there.

    Far above a small variance the likelihood is not concave, and Newton's method wanders.
    """
    found = model.family.derivatives(model.family.y, model.indices(model.fixed_index(start), start))
    curvature = np.broadcast_to(np.asarray(found.curvature[0][0]), len(model.x))
    curvature = np.maximum(curvature, 1e-3 * curvature.mean())
    weights = replace(model.weights, rows=model.weights.rows * curvature)
    residuals = found.slopes[0] / curvature
    products = NestedProducts.of(replace(model, weights=weights), residuals[:, None])
    for k in np.flatnonzero(np.equal(*model.entries)) + model.first_entry:
        trials = np.tile(start, (len(_SMALLER_STARTS), 1))
        trials[:, k] = _SMALLER_STARTS
        triangles = np.array([model.triangle(trial) for trial in trials])
        squares, log_determinant = products.reduced(triangles * model.family.link.scale)
        start = trials[np.argmin(squares.ravel() + log_determinant)]
    return start


def _work(model: MixedModel, nodes: int) -> int:
    return len(model.z) * int(nodes ** model.z.shape[1])


def affordable(model: MixedModel) -> list[int]:
    """The numbers of points that the default may try. With none, it is Laplace's method."""
    if model.family.is_normal or not model.hierarchy.is_nested:
        return []
    always = _ALWAYS if model.z.shape[1] <= 2 else 0
    return [x for x in _NODES if x <= always or _work(model, x) <= _AFFORDABLE]


def check_nodes(model: MixedModel, nodes: int | None) -> None:
    if nodes is None or nodes == 1 or model.family.is_normal:
        return
    if not model.hierarchy.is_nested:
        raise OptionError(
            "Quadrature needs nested groups, and these are crossed. Leave quadrature= out, for "
            "Laplace's method, or use the Bayesian fit (ss.bayes)."
        )
    if _work(model, nodes) > _MOST_WORK:
        raise LimitError(
            f"With {model.z.shape[1]} effects to a row, quadrature={nodes} takes "
            f"{_work(model, nodes):,} rows times points, and the most is {_MOST_WORK:,}. Ask for "
            "fewer points."
        )


def _until_settled(model: MixedModel, start: Floats, ladder: list[int]) -> MixedMaximum:
    """Each rule starts at the last one's maximum. If it would hardly move, it has the last word."""
    is_maximum = False
    for nodes in ladder:
        rule = Quadrature(model, nodes)
        at = rule.evaluate(start)
        if at and is_maximum:
            step = newton.uphill(at.score, at.information)
            if (distance := float(step @ at.score)) < _SETTLED and np.abs(step).max() < 0.01:
                at = at._replace(value=at.value + distance / 2)
                return MixedMaximum(model=model, point=start + step, at=at, nodes=nodes)
        if nodes == ladder[-1]:
            break
        try:
            start, is_maximum = _climb(rule, start, _SETTLED / 10, at), True
        except ConvergenceError:
            is_maximum = False
    found = _by(rule, start)
    moved = found.point - start
    is_near = is_maximum and moved @ found.at.information @ moved < _NEAR
    return replace(found, is_settled=bool(is_near))


def maximise(model: MixedModel, without_groups: Floats, nodes: int | None) -> MixedMaximum:
    """From the estimate without groups. ``nodes`` is the user's choice, if there is one."""
    rows, columns = model.entries
    start = np.append(without_groups, np.where(rows == columns, _START, 0))
    with np.errstate(all="ignore"):  # A step may overshoot.
        if nodes is None and (ladder := affordable(model)):
            return _until_settled(model, _nearer_start(model, start), ladder)
        if model.family.is_normal:
            return _of_normal(model, start)
        if nodes is None or nodes == 1:
            return _by(Laplace(model), start)
        with suppress(ConvergenceError):
            start = _climb(Quadrature(model, FEWEST_NODES), start, _SETTLED)
        return _by(Quadrature(model, nodes), start)
