"""Any family's weighted log likelihood in its parameters, and its maximum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.estimation import newton
from survey_stats.models import identification
from survey_stats.models.family import Family
from survey_stats.models.regression import Regression

_QUICK_ITERATIONS = 20


def weighted_gram(x: Floats, weights: Floats) -> Floats:
    """x′ diag(weights) x for weights that are not negative."""
    scaled = x * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """Σ w log f(y | x′β + offset, ancillary). The parameters are the βs, then the ancillary."""

    family: Family
    x: Sequence[Floats]
    """Each equation's columns, whitened."""
    offsets: Sequence[Floats]
    weights: Floats

    @classmethod
    def of(cls, spec: Regression, x: Sequence[Floats]) -> "Likelihood":
        return cls(
            family=spec.family, x=x, offsets=spec.offsets(), weights=spec.sample.unit_weights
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
        return np.concatenate([*parts, [one.start for one in self.family.ancillary]])

    def value(self, parameters: Floats) -> float:
        rows = self.family.log_likelihood(self.family.y, self.index(parameters))
        return float(self.weights @ rows)

    def objective(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """The value, the score and the information."""
        y, index = self.family.y, self.index(parameters)
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):  # A step may overshoot.
            value = float(self.weights @ self.family.log_likelihood(y, index))
            if not np.isfinite(value):
                return -np.inf, parameters, np.eye(len(parameters))
            slopes, curvature = self.family.derivatives(y, index)
        columns, places = self._columns, self._places
        score = [(self.weights * slope) @ x for slope, x in zip(slopes, columns, strict=True)]
        information = np.zeros((len(parameters), len(parameters)))
        for a, b in combinations_with_replacement(range(len(columns)), 2):
            if (rows := curvature[a][b]) is None:
                continue
            rows = self.weights * rows
            if a == b and rows.min() >= 0:
                block = weighted_gram(columns[a], rows)
            else:
                block = columns[a].T @ (columns[b] * rows[:, None])
            information[places[a], places[b]] = block
            information[places[b], places[a]] = block.T
        return value, np.concatenate(score), information

    def scores(self, parameters: Floats) -> Floats:
        """Each row's weighted score, rows by parameters."""
        slopes, _ = self.family.derivatives(self.family.y, self.index(parameters))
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
    penalty_variance: Floats | float = 0.0
    """What a penalty adds to the score's variance."""

    def sandwich(self, sample: Sample) -> Floats:
        bread = np.linalg.inv(self.information)
        meat = linearisation.score_variance(self.scores(self.point), sample)
        return bread @ (meat + self.penalty_variance) @ bread


def check_separation(spec: Regression) -> None:
    """Refuse a model in which some terms predict an outcome perfectly, and name them."""
    if (towards := spec.family.rising_towards()) is None:
        return
    for equation, signs in zip(spec.equations, towards, strict=True):
        identification.check_separation(
            equation.model_matrix.build(spec.sample.data),
            signs,
            names=equation.model_matrix.names,
            outcome=equation.outcome.name,
            remedy=spec.family.separation_remedy,
        )


def maximise(likelihood: Likelihood, start: Floats, explain: Callable[[], None]) -> Maximum:
    """Under separation the steps never shrink, or the information vanishes along some direction.

    Only then is the exact but slow check made, by ``explain``. If it finds nothing, the search
    goes on for longer.
    """
    try:
        point, _ = newton.maximise(likelihood.objective, start, iterations=_QUICK_ITERATIONS)
        value, _, information = likelihood.objective(point)
        found = np.linalg.eigvalsh(information).min() > 1e-9 * len(likelihood.weights)
    except (ConvergenceError, np.linalg.LinAlgError):
        found = False
    if not found:
        explain()
        point, _ = newton.maximise(likelihood.objective, start)
        value, _, information = likelihood.objective(point)
    return Maximum(point=point, value=value, information=information, scores=likelihood.scores)
