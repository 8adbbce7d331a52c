"""A linear multilevel model's cross-products, and what is left of them without the effects.

Let Θ be Λ over the residual SD, C the columns of x and then y, and H = Θ′Z′ZΘ + I. The likelihood
needs only log det H and the Schur complement C′C − C′ZΘ H⁻¹ Θ′Z′C.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.split_matrix import weighted_gram
from survey_stats.estimation.mixed.hierarchy import Hierarchy, holders
from survey_stats.estimation.mixed.level_weights import LevelWeights
from survey_stats.estimation.mixed.model import MixedModel

_AT_ONCE = 100_000
"""So many numbers stay in the processor's cache."""


class Reduced(NamedTuple):
    """For each of several Θ."""

    schur: Floats
    log_determinant: Floats


def _sums_by_cell(model: MixedModel, columns: Floats, cell: Ints) -> Floats:
    """Z′[Z | C] within each cell: cells by the columns of z by all columns."""
    z = model.z / model.family.link.scale
    both, starts = np.hstack([z, columns]), np.arange(len(z) + 1)
    by_cell = (sparse.csc_array((model.weights.rows * x, cell, starts)) for x in z.T)
    return np.stack([matrix @ both for matrix in by_cell], axis=1)


class _Term(NamedTuple):
    width: int
    weights: Floats
    """Of its levels, which are in the order of the levels that hold them."""
    starts: Ints | None
    """Where each of its levels starts among those of the term before, if there is one."""


@dataclass(frozen=True, kw_only=True)
class NestedProducts:
    """An effect meets only those of the levels that hold it, so a term's levels go side by side."""

    sums: Floats
    """Z′[Z | C], with the finest term's levels along the last axis."""
    products: Floats
    """C′C."""
    terms: Sequence[_Term]

    @classmethod
    def of(cls, model: MixedModel, columns: Floats) -> Self:
        codes = model.hierarchy.codes
        of_finest = [holders(codes[0], own) for own in codes]
        order = np.lexsort(of_finest)
        terms: list[_Term] = []
        firsts = np.arange(len(order))
        for own, shape, weights in zip(of_finest, model.shapes, model.weights.levels, strict=True):
            levels = own[order[firsts]]
            starts = np.flatnonzero(np.diff(levels, prepend=-1))
            terms.append(_Term(shape.width, weights[levels[starts]], starts if terms else None))
            firsts = firsts[starts]
        sums = _sums_by_cell(model, columns, codes[0])[order]
        return cls(
            sums=np.ascontiguousarray(sums.transpose(1, 2, 0)),
            products=weighted_gram(columns, model.weights.rows),
            terms=terms,
        )

    def combined(self, mix: Floats) -> Self:
        """For the one column C × mix."""
        width = len(self.sums)
        column = mix @ self.sums[:, width:]
        return replace(
            self,
            sums=np.concatenate([self.sums[:, :width], column[:, None]], axis=1),
            products=np.atleast_2d(mix @ self.products @ mix),
        )

    def reduced(self, triangles: Floats) -> Reduced:
        """They may be complex."""
        step = max(_AT_ONCE // self.sums.size, 1)
        parts = [self._eliminated(triangles[k : k + step]) for k in range(0, len(triangles), step)]
        return Reduced(*map(np.concatenate, zip(*parts, strict=True)))

    def _eliminated(self, triangles: Floats) -> Reduced:
        """Gaussian elimination of one column of z at a time, in all of its levels at once."""
        width, turned = len(self.sums), triangles.mT
        rows = (turned @ self.sums.reshape(width, -1)).reshape(-1, *self.sums.shape)
        rows[:, :, :width] = turned[:, None] @ rows[:, :, :width]
        schur, log_determinant = self.products, np.zeros(len(triangles))
        for term in self.terms:
            if term.starts is not None:
                rows = np.add.reduceat(rows, term.starts, axis=-1)
            for _ in range(term.width):
                pivot, across = rows[:, 0, 0] + term.weights, rows[:, 0, 1:]
                regression = across / pivot[:, None]
                later = rows.shape[1] - 1
                rows = rows[:, 1:, 1:] - regression[:, :later, None] * across[:, None]
                schur = schur - regression[:, later:] @ across[:, later:].mT
                log_determinant = log_determinant + np.log(pivot / term.weights) @ term.weights
        return Reduced(schur, log_determinant)


@dataclass(frozen=True, kw_only=True)
class CrossedProducts:
    """The rows that share their groups are merged into a few, with the same cross-products."""

    merged: MixedModel
    columns: Floats
    """C, in the merged rows."""
    products: Floats
    """C′C, in the rows as they were."""

    @classmethod
    def of(cls, model: MixedModel, columns: Floats) -> Self:
        codes, width = model.hierarchy.codes, model.z.shape[1]
        cell = np.zeros(len(columns), np.intp)
        for own in codes:
            cell = pd.factorize(cell * (own.max() + 1) + own)[0]
        sums = _sums_by_cell(model, columns, cell)

        sizes, axes = np.linalg.eigh(sums[:, :, :width])
        is_kept = sizes > 1e-13 * sizes[:, -1:]
        roots = np.sqrt(sizes[is_kept])[:, None]
        turned = (axes.transpose(0, 2, 1) @ sums)[is_kept] / roots
        one_row = holders(cell, np.arange(len(cell)))[np.nonzero(is_kept)[0]]
        merged = replace(
            model,
            z=turned[:, :width],
            hierarchy=Hierarchy(model.hierarchy.groups, [own[one_row] for own in codes]),
            weights=LevelWeights(rows=np.ones(len(turned)), levels=model.weights.levels),
        )
        products = weighted_gram(columns, model.weights.rows)
        return cls(merged=merged, columns=turned[:, width:], products=products)

    def reduced(self, triangles: Floats) -> Reduced:
        model, schur, log_determinant = self.merged, [], []
        for triangle in triangles:
            loadings = model.z @ triangle
            factor = model.factor(loadings, np.ones(len(loadings)))
            across = model.spread(loadings).T @ self.columns
            schur.append(self.products - across.T @ factor.solve(across))
            log_determinant.append(model.log_determinant(factor))
        return Reduced(np.array(schur), np.array(log_determinant))
