"""Any family's weighted log likelihood in its parameters, and its maximum."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations_with_replacement

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.estimation import jackknife, newton
from survey_stats.models.family import Family
from survey_stats.models.regression import Regression

_QUICK_ITERATIONS = 20
_BLOCK = 8192
"""Rows whose columns stay in the processor's cache while their products are summed."""
_ROWS_PER_PARAMETER = 250
"""Enough for a pilot fit to be a good start."""


def weighted_gram(x: Floats, weights: Floats) -> Floats:
    """x′ diag(weights) x for weights that are not negative."""
    scaled = x * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """Σ w log f(y | x′β + offset, ancillary). The parameters are the βs, then the ancillary."""

    family: Family
    y: Floats
    x: Sequence[Floats]
    """Each equation's columns, whitened."""
    offsets: Sequence[Floats]
    weights: Floats

    @classmethod
    def of(cls, spec: Regression, x: Sequence[Floats]) -> "Likelihood":
        return cls(
            family=spec.family,
            y=spec.y,
            x=x,
            offsets=spec.offsets(),
            weights=spec.sample.unit_weights,
        )

    @cached_property
    def _columns(self) -> list[Floats]:
        """An ancillary parameter is the coefficient of a column of ones."""
        ones = np.ones((len(self.weights), 1))
        return [*self.x, *(ones for _ in self.family.ancillary)]

    @cached_property
    def _places(self) -> list[slice]:
        ends = np.cumsum([x.shape[1] for x in self._columns])
        return [slice(end - x.shape[1], end) for x, end in zip(self._columns, ends, strict=True)]

    def index(self, parameters: Floats) -> list[Floats]:
        parts = zip(self.x, self._places, self.offsets, strict=False)
        equations = [x @ parameters[place] + offset for x, place, offset in parts]
        return [*equations, *(parameters[place] for place in self._places[len(self.x) :])]

    def start(self) -> Floats:
        """Every row at the family's typical index, as nearly as the columns allow."""
        parts = [
            (self.family.centre - offset) @ x / np.einsum("ij,ij->j", x, x)
            for x, offset in zip(self.x, self.offsets, strict=True)
        ]
        ancillary = np.array([one.start for one in self.family.ancillary])
        if self.family.has_cutpoints:
            return np.append(np.zeros_like(parts[0]), ancillary + self.offsets[0].mean())
        return np.concatenate([*parts, ancillary])

    def value(self, parameters: Floats) -> float:
        rows = self.family.log_likelihood(self.y, self.index(parameters))
        return float(self.weights @ rows)

    def of_rows(self, rows: slice) -> "Likelihood":
        return replace(
            self,
            y=self.y[:, rows],
            x=[x[rows] for x in self.x],
            offsets=[offset[rows] for offset in self.offsets],
            weights=self.weights[rows],
        )

    @cached_property
    def _blocks(self) -> list["Likelihood"]:
        starts = range(0, len(self.weights), _BLOCK)
        return [self.of_rows(slice(start, start + _BLOCK)) for start in starts]

    def objective(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """The value, the score and the information."""
        values, scores, informations = zip(
            *(x._totals(parameters) for x in self._blocks), strict=True
        )
        return sum(values), reduce(np.add, scores), reduce(np.add, informations)

    def _totals(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        y, index = self.y, self.index(parameters)
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):  # A step may overshoot.
            slopes, curvature, values = self.family.derivatives(y, index)
            if values is None:
                values = self.family.log_likelihood(y, index)
            value = float(self.weights @ values)
        if not np.isfinite(value):
            return -np.inf, parameters, np.eye(len(parameters))
        columns, places = self._columns, self._places
        score = [(self.weights * slope) @ x for slope, x in zip(slopes, columns, strict=True)]
        information = np.zeros((len(parameters), len(parameters)))
        for a, b in combinations_with_replacement(range(len(columns)), 2):
            if (rows := curvature[a][b]) is None:
                continue
            rows = self.weights * rows
            if a == b and a < len(self.x) and rows.min() >= 0:
                block = weighted_gram(columns[a], rows)
            else:
                block = columns[a].T @ (columns[b] * rows[:, None])
            information[places[a], places[b]] = block
            information[places[b], places[a]] = block.T
        return value, np.concatenate(score), information

    def maximum_at(self, point: Floats, value: float, information: Floats) -> "Maximum":
        return Maximum(
            point=point,
            value=value,
            information=information,
            scores=self.scores,
            reweighted=lambda weights: replace(self, weights=weights).objective,
            matrices=self.x,
        )

    def scores(self, parameters: Floats) -> Floats:
        """Each row's weighted score, rows by parameters."""
        slopes = self.family.derivatives(self.y, self.index(parameters)).slopes
        parts = zip(self._columns, slopes, strict=True)
        return np.hstack([x * (self.weights * slope)[:, None] for x, slope in parts])


@dataclass(frozen=True, kw_only=True)
class Maximum:
    """A likelihood's maximum in whitened units, under weights of mean one."""

    point: Floats
    value: float
    information: Floats
    scores: Callable[[Floats], Floats]
    """Each row's weighted score at a point."""
    reweighted: Callable[[Floats], newton.Objective]
    """The objective under other weights."""
    matrices: Sequence[Floats]
    """Each equation's whitened columns."""
    penalty_variance: Floats | float = 0.0
    """What a penalty adds to the score's variance."""

    def under(self, weights: Floats) -> Floats | None:
        """The estimate under other weights."""
        return jackknife.reestimated(self.reweighted(weights), self.point, self._typical)

    @cached_property
    def _typical(self) -> Floats:
        return jackknife.levelled(self.point, self.matrices)

    def influence(self, sample: Sample) -> Floats:
        """Each row's on the estimate, from which the design gives its covariance."""
        linear = self.scores(self.point) @ np.linalg.inv(self.information)
        if sample.sampling.method == "jackknife":
            return jackknife.influence(self.under, self.point, linear, sample)
        return linear

    def sandwich(self, sample: Sample) -> Floats:
        """Or the jackknife's covariance, where the design calls for that."""
        bread = np.linalg.inv(self.information)
        of_penalty = bread @ np.broadcast_to(self.penalty_variance, bread.shape) @ bread
        if sample.sampling.method == "jackknife":
            return linearisation.score_variance(self.influence(sample), sample) + of_penalty
        meat = linearisation.score_variance(self.scores(self.point), sample)
        return bread @ meat @ bread + of_penalty


def check_separation(spec: Regression) -> None:
    """Refuse a model in which some terms predict an outcome perfectly, and name them."""
    for inequalities in spec.family.separation(spec.matrices()):
        inequalities.check(spec.family.separation_remedy)


def climb(likelihood: Likelihood, start: Floats, iterations: int = 200) -> Maximum:
    """To the nearest maximum. The last step is too small to change the information."""
    information: Floats = np.eye(len(start))

    def objective(parameters: Floats) -> tuple[float, Floats, Floats]:
        nonlocal information
        value, score, information = likelihood.objective(parameters)
        return value, score, information

    point, value = newton.maximise(objective, start, iterations)
    return likelihood.maximum_at(point, value, information)


def _quickly(likelihood: Likelihood, start: Floats) -> Maximum | None:
    """A maximum that is beyond doubt. With many rows, a fit to some of them gives the start."""
    rows = len(likelihood.weights)
    step = rows // max(_ROWS_PER_PARAMETER * len(start), 4000)
    if step >= 4 and (pilot := _quickly(likelihood.of_rows(slice(None, None, step)), start)):
        start = pilot.point
    with suppress(ConvergenceError, np.linalg.LinAlgError):
        found = climb(likelihood, start, _QUICK_ITERATIONS)
        if np.linalg.eigvalsh(found.information).min() > 1e-9 * rows:
            return found
    return None


def maximise(likelihood: Likelihood, start: Floats, explain: Callable[[], None]) -> Maximum:
    """Under separation the steps never shrink, or the information vanishes along some direction.

    Only then is the exact but slow check made, by ``explain``. If it finds nothing, the search
    goes on for longer.
    """
    if found := _quickly(likelihood, start):
        return found
    explain()
    return climb(likelihood, start)
