"""A weighted logit with normal effects of places, by Laplace's method over their variances.

It takes about a second, where sampling would take many, and so can be part of every simulation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats

from survey_stats.core import limits, parallel, seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import ConvergenceError
from survey_stats.formula.terms import GroupTerm
from survey_stats.models.groups import Group, levels_of

_SD_PRIOR = 1.0
"""The scale of each standard deviation's half-normal prior, in log-odds."""
_POINTS, _KEPT = 64, 20


@dataclass(frozen=True)
class Covariates:
    """A sparse design: the column and value of each of a row's few entries, and normal priors."""

    columns: Ints
    values: Floats
    prior_mean: Floats
    prior_sd: Floats


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _derivatives(
    columns: Ints, values: Floats, fine: Ints, y: Floats, weights: Floats, point: Floats, size: int
) -> tuple[float, Floats, Floats, Floats, Floats, Floats]:
    """The log likelihood, its gradient, each row's probability, and minus the Hessian in blocks.

    The point has ``size`` coefficients and coarse effects, then the finest group's, whose own block
    is diagonal.
    """
    total, gradient, p = 0.0, np.zeros(len(point)), np.empty(len(y))
    dense, cross, diagonal = (
        np.zeros((size, size)),
        np.zeros((len(point) - size, size)),
        np.zeros(len(point) - size),
    )
    for i in range(len(y)):
        index = point[size + fine[i]]
        for k in range(columns.shape[1]):
            index += values[i, k] * point[columns[i, k]]
        small = math.exp(-abs(index))
        p[i] = (1.0 if index > 0 else small) / (1 + small)
        total += weights[i] * (y[i] * index - max(index, 0.0) - math.log1p(small))
        slope, bend = weights[i] * (y[i] - p[i]), weights[i] * small / (1 + small) ** 2
        gradient[size + fine[i]] += slope
        diagonal[fine[i]] += bend
        for k in range(columns.shape[1]):
            gradient[columns[i, k]] += slope * values[i, k]
            cross[fine[i], columns[i, k]] += bend * values[i, k]
            for m in range(columns.shape[1]):
                dense[columns[i, k], columns[i, m]] += bend * values[i, k] * values[i, m]
    return total, gradient, p, dense, cross, diagonal


@dataclass(frozen=True)
class _Gaussian:
    """The posterior given the standard deviations, with the finest effects eliminated."""

    mode: Floats
    log_evidence: float
    p: Floats
    root: Floats
    """The lower Cholesky factor of the other parameters' precision."""
    lean: Floats
    """How each finest effect's mean falls as those rise."""
    diagonal: Floats

    def solve(self, gradient: Floats) -> Floats:
        rest, fine = np.split(gradient, [len(self.root)])
        step = linalg.cho_solve((self.root, True), rest - fine @ self.lean, check_finite=False)
        return np.concatenate([step, fine / self.diagonal - self.lean @ step])

    def noise(self, rng: np.random.Generator, count: int) -> Floats:
        rest = linalg.solve_triangular(self.root.T, rng.standard_normal((len(self.root), count)))
        fine = rng.standard_normal((len(self.diagonal), count)) / np.sqrt(self.diagonal)[:, None]
        return np.vstack([rest, fine - self.lean @ rest]).T


@dataclass
class _Model:
    x: Covariates
    """With the coarse groups' indicators appended."""
    fine: Ints
    y: Floats
    weights: Floats
    sizes: Sequence[int]
    """Each group's number of effects, the finest last."""
    start: Floats

    def given(self, sd: Floats) -> _Gaussian:
        scales = np.concatenate([self.x.prior_sd, np.repeat(np.maximum(abs(sd), 1e-3), self.sizes)])
        centre, size = (
            np.append(self.x.prior_mean, np.zeros(sum(self.sizes))),
            len(scales) - self.sizes[-1],
        )
        point, step, best = self.start, 0 * self.start, -np.inf
        for _ in range(200):
            value, gradient, p, dense, cross, diagonal = _derivatives(
                self.x.columns, self.x.values, self.fine, self.y, self.weights, point, size
            )
            value -= np.sum(((point - centre) / scales) ** 2) / 2
            if value < best - 1e-9:
                step /= 2
                point = point - step
                continue
            best, diagonal = value, diagonal + scales[size:] ** -2
            lean = cross / diagonal[:, None]
            root = np.linalg.cholesky(dense + np.diag(scales[:size] ** -2) - cross.T @ lean)
            volume = np.log(np.diag(root)).sum() + np.log(diagonal).sum() / 2 + np.log(scales).sum()
            found = _Gaussian(
                point, value - volume - np.sum((sd / _SD_PRIOR) ** 2) / 2, p, root, lean, diagonal
            )
            step = found.solve(gradient := gradient - (point - centre) / scales**2)
            if gradient @ step < 1e-6:
                self.start = point
                return found
            point = point + step
        raise ConvergenceError(
            "The place effects could not be estimated. Check the weights, or state area_sd=."
        )

    def mean(self, found: _Gaussian) -> Floats:
        """The mode, moved for the likelihood's skew: in small places, modes lie too near 50%."""
        columns, values, size = self.x.columns, self.x.values, len(found.root)
        inverse = linalg.cho_solve((found.root, True), np.eye(size))
        leaning = found.lean @ inverse
        variance = (np.sum(leaning * found.lean, axis=1) + 1 / found.diagonal)[self.fine]
        for column, value in zip(columns.T, values.T, strict=True):
            own = np.sum(inverse[column[:, None], columns] * values, axis=1)
            variance += value * (own - 2 * leaning[self.fine, column])
        pull = self.weights * found.p * (1 - found.p) * (found.p - 0.5) * np.minimum(variance, 2)
        rest = np.bincount(columns.ravel(), (values * pull[:, None]).ravel(), size)
        return found.mode + found.solve(
            np.append(rest, np.bincount(self.fine, pull, self.sizes[-1]))
        )

    def deviations(self) -> Floats:
        """Equally likely deviations, resampled from quasi-random points around their mode."""
        count, evidence = len(self.sizes), lambda sd: self.given(sd).log_evidence
        options = {
            "xatol": 0.02,
            "fatol": 0.05,
            "initial_simplex": 0.25 + 0.2 * np.eye(count + 1, count),
        }
        mode = abs(
            optimize.minimize(
                lambda sd: -evidence(sd), np.zeros(count), method="Nelder-Mead", options=options
            ).x
        )
        bends = [
            2 * evidence(mode) - evidence(mode + h) - evidence(mode - h)
            for h in 0.08 * np.eye(count)
        ]
        scale = 1.3 * 0.08 / np.sqrt(np.maximum(bends, (0.08 / _SD_PRIOR * 2) ** 2))
        unit = stats.qmc.Sobol(count, scramble=False).random(_POINTS) + 0.5 / _POINTS
        points = abs(mode + scale * stats.t.ppf(unit, 4))
        points = points[np.argsort(points.sum(axis=1))]
        proposal = np.log(
            stats.t.pdf((points - mode) / scale, 4) + stats.t.pdf((points + mode) / scale, 4)
        )
        chances = special.softmax([evidence(sd) for sd in points.clip(0, 5)] - proposal.sum(axis=1))
        return np.asarray(
            points.clip(0, 5)[np.searchsorted(np.cumsum(chances), (np.arange(_KEPT) + 0.5) / _KEPT)]
        )


def _effective(weights: Floats, place: Ints) -> Floats:
    """Within each place, weights that add to its effective size, lest they pass for variance."""
    return np.asarray(
        weights * (np.bincount(place, weights) / np.bincount(place, weights**2))[place]
    )


@dataclass(frozen=True)
class PlaceEffects:
    """Draws of the coefficients, and of each group's standard deviation and effects."""

    name: str
    coefficients: Floats
    groups: Sequence[Group]
    sd: Floats
    effects: Sequence[Floats]
    seed: int

    @classmethod
    def fit(
        cls,
        name: str,
        x: Covariates,
        y: Floats,
        weights: Floats,
        terms: Sequence[GroupTerm],
        places: pd.DataFrame,
        draws: int,
        seed: int,
    ) -> "PlaceEffects":
        coded = sorted(
            ((term, *levels_of(term, places)) for term in terms), key=lambda c: len(c[2])
        )
        groups = [
            Group(term, tuple(levels), tuple(np.bincount(codes[codes >= 0]).tolist()))
            for term, codes, levels in coded
        ]
        known = np.column_stack([np.zeros(len(y), int), *(codes for _, codes, _ in coded)])
        weights = _effective(weights, np.unique(known, axis=0, return_inverse=True)[1].ravel())
        columns, values, sizes = [x.columns], [x.values], list[int]()
        for _, codes, levels in coded[:-1]:
            columns.append((len(x.prior_sd) + sum(sizes) + codes.clip(0))[:, None])
            values.append(1.0 * (codes >= 0)[:, None])
            sizes.append(len(levels))
        limits.COARSE_GROUPS.check(sum(sizes), "The place effects")
        # A row of unknown place has an effect of its own. Without places, there is one, of zero.
        fine = known[:, -1].copy()
        fine[fine < 0] = fine.max() + 1 + np.arange(np.sum(fine < 0))
        sizes.append(int(fine.max()) + 1)
        whole = Covariates(
            np.hstack(columns).astype(np.intp), np.hstack(values), x.prior_mean, x.prior_sd
        )
        model = _Model(
            whole,
            fine.astype(np.intp),
            y.astype(float),
            weights,
            sizes,
            np.append(x.prior_mean, np.zeros(sum(sizes))),
        )

        rng = seeds.stream(seed, "place effects", name)
        with parallel.single_threaded_blas():
            kept = model.deviations() if terms else np.zeros((1, 1))
            sd, points = (
                kept[rng.permutation(draws) % len(kept)],
                np.empty((draws, len(model.start))),
            )
            for own in np.unique(sd, axis=0):
                rows, found = (sd == own).all(axis=1), model.given(own)
                points[rows] = model.mean(found) + found.noise(rng, int(rows.sum()))
        coefficients, *effects = np.split(points, np.cumsum([len(x.prior_sd), *sizes[:-1]]), axis=1)
        return cls(name, coefficients, groups, sd, effects, seed)

    def shift(self, areas: pd.DataFrame) -> Floats:
        """Draws by areas. A place without respondents gets a fresh effect in each draw."""
        total = np.zeros((len(self.sd), len(areas)))
        for k, group in enumerate(self.groups):
            total += group.effects(areas, self.effects[k], self.sd[:, k], self.seed, self.name)
        return total
