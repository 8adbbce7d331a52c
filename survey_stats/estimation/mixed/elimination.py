"""The Cholesky factor of the precision of all the groups' effects.

A term's levels share no rows, so its block of the precision is block-diagonal. The term with the
most levels is eliminated first. If the terms are nested, the next one's block is then still
block-diagonal, and so on to the top. If they are crossed, what is left is dense.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from survey_stats.core.arrays import Floats, Ints


class EffectsShape(NamedTuple):
    """Of a term's effects, which lie level by level."""

    levels: int
    width: int


class _Stage(NamedTuple):
    """The elimination of one term, whose block is D and whose block with the later terms is B."""

    root: sparse.csr_array
    """Block-diagonal, with root root′ = D⁻¹."""
    regression: sparse.csr_array
    """D⁻¹ B."""


def _diagonal_blocks(matrix: sparse.csr_array, shape: EffectsShape) -> Floats:
    blocks = np.empty((shape.levels, shape.width, shape.width))
    for offset in range(shape.width):
        diagonal = matrix.diagonal(offset)
        for a in range(shape.width - offset):
            entries = diagonal[a :: shape.width][: shape.levels]
            blocks[:, a, a + offset] = blocks[:, a + offset, a] = entries
    return blocks


def _block_diagonal(blocks: Floats) -> sparse.csr_array:
    places = np.arange(len(blocks) + 1)
    return sparse.bsr_array((blocks, places[:-1], places)).tocsr()


@dataclass(frozen=True, kw_only=True)
class Elimination:
    shapes: Sequence[EffectsShape]
    stages: Sequence[_Stage]
    dense: Floats
    """The lower Cholesky factor of what the stages leave. Nested terms leave nothing."""
    pivots: Floats
    """The squared diagonal of the whole factor."""

    @classmethod
    def of(
        cls, precision: sparse.csr_array, shapes: Sequence[EffectsShape], *, is_nested: bool
    ) -> "Elimination":
        stages, diagonals = [], []
        for shape in shapes if is_nested else shapes[:1]:
            size = shape.levels * shape.width
            lower = np.linalg.cholesky(_diagonal_blocks(precision, shape))
            root = _block_diagonal(np.linalg.inv(lower).transpose(0, 2, 1))
            across = precision[:size, size:]
            regression = root @ (root.T @ across)
            precision = sparse.csr_array(precision[size:, size:] - across.T @ regression)
            stages.append(_Stage(root, regression))
            diagonals.append(np.einsum("lii->li", lower).ravel())
        dense = np.linalg.cholesky(precision.toarray())
        pivots = np.concatenate([*diagonals, np.diag(dense)]) ** 2
        return cls(shapes=shapes, stages=stages, dense=dense, pivots=pivots)

    def coloured(self, noise: Floats) -> Floats:
        """T noise, for the upper triangle T with T T′ the covariance. Effects by columns."""
        end = len(noise) - len(self.dense)
        found = noise[end:]
        if len(found):
            found = linalg.solve_triangular(self.dense, found, lower=True, trans="T")
        for root, regression in reversed(self.stages):
            start = end - root.shape[0]
            found = np.concatenate([root @ noise[start:end] - regression @ found, found])
            end = start
        return found

    def solve(self, right: Floats) -> Floats:
        """The covariance times a vector, or times each column."""
        parts = []
        for root, regression in self.stages:
            own, later = np.split(right, [root.shape[0]])
            parts.append(root.T @ own)
            right = later - regression.T @ own
        if len(right):
            parts.append(linalg.solve_triangular(self.dense, right, lower=True))
        return self.coloured(np.concatenate(parts))

    @property
    def axis_of_effect(self) -> Ints:
        """Each effect's place among the few that one row has."""
        starts = np.cumsum([0, *(shape.width for shape in self.shapes)])
        parts = zip(starts, self.shapes, strict=False)
        return np.concatenate([start + np.tile(np.arange(x.width), x.levels) for start, x in parts])

    def packed_root(self, scale: Floats) -> Floats:
        """For nested terms, T diag(scale) with one column for each of a row's effects.

        A level's effects depend only on its own noise and that of the levels that hold it, so
        nothing is lost when all the levels of a term share their columns.
        """
        axes = self.axis_of_effect
        return self.coloured(np.eye(axes.max() + 1)[axes] * scale[:, None])

    def crossed_covariance(self, places: Ints) -> Floats:
        """For crossed terms, the covariance of each row's own effects, given their places."""
        [(root, regression)], first = self.stages, self.shapes[0]
        width = first.width
        among_rest = linalg.cho_solve((self.dense, True), np.eye(len(self.dense)))
        across = -(regression @ among_rest)
        among_first = _diagonal_blocks(root @ root.T, first)
        for a, b in np.ndindex(width, width):
            among_first[:, a, b] -= regression[a::width].multiply(across[b::width]).sum(axis=1)
        own, rest = places[:, :width], places[:, width:] - root.shape[0]
        corner = across[own[:, :, None], rest[:, None, :]]
        return np.block(
            [
                [among_first[own[:, 0] // width], corner],
                [corner.transpose(0, 2, 1), among_rest[rest[:, :, None], rest[:, None, :]]],
            ]
        )
