"""Cholesky factors of a precision matrix that has a large sparse block and a small dense one.

The sparse block is eliminated first. With nested groups it has no fill, so the cost is linear in
their number, and cubic only in the dense block.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.compiled import kernel

_compiled = kernel(fastmath={"contract"})


class Triangle(NamedTuple):
    """The entries below the diagonal of a unit lower-triangular matrix, by columns."""

    starts: np.ndarray
    rows: np.ndarray
    values: Floats


@_compiled
def _substitute(lower: Triangle, right: Floats, transposed: bool) -> None:
    """Overwrite ``right`` with L⁻¹ right, or with L′⁻¹ right."""
    count = len(right)
    for step in range(count):
        j = count - 1 - step if transposed else step
        for k in range(lower.starts[j], lower.starts[j + 1]):
            i = lower.rows[k]
            factor = lower.values[k]
            source, target = (right[i], right[j]) if transposed else (right[j], right[i])
            for c in range(len(target)):
                target[c] -= factor * source[c]


@_compiled
def _inverse_diagonal(lower: Triangle, pivots: Floats) -> Floats:
    """The diagonal of (L D L′)⁻¹, by Takahashi's recursion over the entries that L has."""
    diagonal = np.empty(len(pivots))
    below = np.zeros(len(lower.values))
    entry = np.full(len(pivots), -1)
    for j in range(len(pivots) - 1, -1, -1):
        own = range(lower.starts[j], lower.starts[j + 1])
        for k in own:
            entry[lower.rows[k]] = k
        for k in own:
            i = lower.rows[k]
            below[k] -= lower.values[k] * diagonal[i]
            for m in range(lower.starts[i], lower.starts[i + 1]):
                other = entry[lower.rows[m]]
                if other >= 0:
                    below[other] -= lower.values[k] * below[m]
                    below[k] -= lower.values[other] * below[m]
        diagonal[j] = 1 / pivots[j]
        for k in own:
            diagonal[j] -= lower.values[k] * below[k]
            entry[lower.rows[k]] = -1
    return diagonal


@dataclass(frozen=True, kw_only=True)
class SparseFactor:
    """The sparse block as L D L′, with its rows in the order of elimination."""

    order: Ints
    lower: Triangle
    pivots: Floats

    @classmethod
    def of(cls, block: sparse.csc_array, order: Ints | None = None) -> "SparseFactor":
        """If an ``order`` is given, the block's rows and columns are in that order already."""
        if not block.shape[0]:
            empty = Triangle(np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0))
            return cls(order=np.empty(0, np.intp), lower=empty, pivots=np.empty(0))
        ordering = "MMD_AT_PLUS_A" if order is None else "NATURAL"
        options = {"SymmetricMode": True}
        factors = splu(block, ordering, diag_pivot_thresh=0, relax=1, panel_size=1, options=options)
        lower = factors.L
        lower.setdiag(0)
        lower.eliminate_zeros()
        eliminated = np.argsort(factors.perm_c)
        return cls(
            order=eliminated if order is None else order[eliminated],
            lower=Triangle(
                lower.indptr.astype(np.int32), lower.indices.astype(np.int32), lower.data
            ),
            pivots=factors.U.diagonal(),
        )

    def forward(self, right: Floats) -> Floats:
        """(L √D)⁻¹ times each column, from the block's own order to that of elimination."""
        result = np.ascontiguousarray(right[self.order])
        _substitute(self.lower, result, False)
        result *= self.pivots[:, None] ** -0.5
        return result

    def backward(self, right: Floats) -> Floats:
        """(√D L′)⁻¹ times each column, in the order of elimination."""
        result = np.ascontiguousarray(right * self.pivots[:, None] ** -0.5)
        _substitute(self.lower, result, True)
        return result

    def solve(self, right: Floats) -> Floats:
        """The block's inverse times each column, in its own order."""
        result = np.empty_like(right)
        result[self.order] = self.backward(self.forward(right))
        return result


def plus_diagonal(block: sparse.csc_array, diagonal: Floats) -> sparse.csc_array:
    places = np.arange(len(diagonal) + 1)
    return block + sparse.csc_array((diagonal, places[:-1], places), block.shape)


@dataclass(frozen=True)
class Blocks:
    """A symmetric matrix, split by a mask of its dense rows."""

    is_dense: Mask
    dense: Floats
    cross: Floats
    """Sparse rows by dense columns."""
    sparse: sparse.csc_array

    def factor(self, diagonal: Floats, order: Ints | None = None) -> "Cholesky":
        """The factor of this matrix plus a diagonal. ``order`` is that of the sparse block."""
        block = plus_diagonal(self.sparse, diagonal[~self.is_dense])
        if order is not None:
            block = block[order][:, order].tocsc()
        of_sparse = SparseFactor.of(block, order)
        return self.completed(of_sparse, self.schur_complement(of_sparse), diagonal)

    def schur_complement(self, of_sparse: SparseFactor) -> Floats:
        """The dense block, once the sparse one is eliminated. This is most of a factor's work."""
        cross = of_sparse.forward(self.cross)
        explained = cross.T @ cross
        return np.asarray(np.subtract(self.dense, explained, out=explained))

    def completed(self, of_sparse: SparseFactor, schur: Floats, diagonal: Floats) -> "Cholesky":
        """The whole factor, given the `schur_complement`, which it overwrites."""
        schur[np.diag_indices_from(schur)] += diagonal[self.is_dense]
        root = linalg.cholesky(schur.T, lower=True, overwrite_a=True, check_finite=False)
        return Cholesky(blocks=self, of_sparse=of_sparse, root=root)


@dataclass(frozen=True, kw_only=True)
class Cholesky:
    """Q = R′R, where R has the rows [√D L′, cross] and [0, root′], the sparse values first."""

    blocks: Blocks
    of_sparse: SparseFactor
    root: Floats

    @property
    def dense_rows(self) -> Ints:
        return np.flatnonzero(self.blocks.is_dense)

    @property
    def sparse_rows(self) -> Ints:
        """In the order of elimination."""
        return np.flatnonzero(~self.blocks.is_dense)[self.of_sparse.order]

    @property
    def lower(self) -> Triangle:
        return self.of_sparse.lower

    @property
    def pivots(self) -> Floats:
        return self.of_sparse.pivots

    @property
    def cross(self) -> Floats:
        """It is as large as the matrix, so it is not kept."""
        return self.of_sparse.forward(self.blocks.cross)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.pivots).sum() + 2 * np.log(np.diag(self.root)).sum())

    def dense_solve(self, right: Floats, trans: str) -> Floats:
        """The inverse of the root ("N"), or of its transpose ("T"), times each column."""
        return np.asarray(
            linalg.solve_triangular(self.root, right, trans=trans, lower=True, check_finite=False)
        )

    def coloured(self, white: Floats) -> Floats:
        """R⁻¹ times each column. Standard normal columns become draws with precision Q."""
        result = np.empty_like(white)
        dense_rows, sparse_rows = self.dense_rows, self.sparse_rows
        dense = self.dense_solve(white[dense_rows], "T")
        remainder = white[sparse_rows] - self.of_sparse.forward(self.blocks.cross @ dense)
        result[dense_rows] = dense
        result[sparse_rows] = self.of_sparse.backward(remainder)
        return result

    def solve(self, right: Floats) -> Floats:
        """Q⁻¹ times a vector, or times each column."""
        is_dense, cross = self.blocks.is_dense, self.blocks.cross
        columns = right.reshape(len(is_dense), -1)
        of_levels = columns[~is_dense]
        remainder = columns[is_dense] - cross.T @ self.of_sparse.solve(of_levels)
        result = np.empty(columns.shape)
        result[is_dense] = dense = self.dense_solve(self.dense_solve(remainder, "N"), "T")
        result[~is_dense] = self.of_sparse.solve(of_levels - cross @ dense)
        return result.reshape(right.shape)

    def variances(self) -> Floats:
        """The diagonal of Q⁻¹."""
        inverse_root = self.dense_solve(np.eye(len(self.root)), "T")
        through_dense = self.of_sparse.backward(self.cross)
        # The inverse is triangular, so the first half of its columns need half of the rows.
        half = len(inverse_root) // 2
        first = through_dense[:, :half] @ inverse_root[:half, :half]
        second = through_dense @ inverse_root[:, half:]
        from_dense = np.einsum("ij,ij->i", first, first) + np.einsum("ij,ij->i", second, second)
        result = np.empty(len(self.blocks.is_dense))
        result[self.dense_rows] = np.sum(inverse_root**2, axis=1)
        result[self.sparse_rows] = _inverse_diagonal(self.lower, self.pivots) + from_dense
        return result
