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


def _factorise(block: sparse.csc_array, order: Ints | None = None) -> tuple[Ints, Triangle, Floats]:
    """The order of elimination, and L and D of the block's L D L′ in that order."""
    if not block.shape[0]:
        empty = Triangle(
            starts=np.zeros(1, np.int32), rows=np.empty(0, np.int32), values=np.empty(0)
        )
        return np.empty(0, np.intp), empty, np.empty(0)
    if order is None:
        order, ordering = np.arange(block.shape[0]), "MMD_AT_PLUS_A"
    else:
        block, ordering = block[order][:, order].tocsc(), "NATURAL"
    factors = splu(block, ordering, diag_pivot_thresh=0, relax=1, options={"SymmetricMode": True})
    lower = factors.L
    lower.setdiag(0)
    lower.eliminate_zeros()
    triangle = Triangle(lower.indptr.astype(np.int32), lower.indices.astype(np.int32), lower.data)
    return order[np.argsort(factors.perm_c)], triangle, factors.U.diagonal()


@dataclass(frozen=True)
class Blocks:
    """A symmetric matrix, split by a mask of its dense rows."""

    is_dense: Mask
    dense: Floats
    cross: Floats
    """Sparse rows by dense columns."""
    sparse: sparse.csc_array

    def factor(
        self, diagonal: Floats, order: Ints | None = None, root: Floats | None = None
    ) -> "Cholesky":
        """The factor of this matrix plus a diagonal. ``order`` is that of the sparse block.

        The ``root`` of the Schur complement is most of the work, so give it if it is known.
        """
        own = diagonal[~self.is_dense]
        places = np.arange(len(own) + 1)
        block = self.sparse + sparse.csc_array((own, places[:-1], places), self.sparse.shape)
        order, lower, pivots = _factorise(block, order)
        cross = self.cross[order]
        _substitute(lower, cross, False)
        cross *= pivots[:, None] ** -0.5
        if root is None:
            schur = cross.T @ cross
            np.subtract(self.dense, schur, out=schur)
            schur[np.diag_indices_from(schur)] += diagonal[self.is_dense]
            root = linalg.cholesky(schur.T, lower=True, overwrite_a=True, check_finite=False)
        return Cholesky(
            dense_rows=np.flatnonzero(self.is_dense),
            sparse_rows=np.flatnonzero(~self.is_dense)[order],
            lower=lower,
            pivots=pivots,
            cross=cross,
            root=root,
        )


@dataclass(frozen=True, kw_only=True)
class Cholesky:
    """Q = R′R, where R has the rows [√D L′, cross] and [0, root′], the sparse values first."""

    dense_rows: Ints
    sparse_rows: Ints
    lower: Triangle
    pivots: Floats
    cross: Floats
    root: Floats

    @property
    def size(self) -> int:
        return len(self.dense_rows) + len(self.sparse_rows)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.pivots).sum() + 2 * np.log(np.diag(self.root)).sum())

    def _dense_solve(self, right: Floats, trans: str) -> Floats:
        return np.asarray(
            linalg.solve_triangular(self.root, right, trans=trans, lower=True, check_finite=False)
        )

    def _sparse_backward(self, right: Floats) -> Floats:
        result = np.ascontiguousarray(right / np.sqrt(self.pivots)[:, None])
        _substitute(self.lower, result, True)
        return result

    def coloured(self, white: Floats) -> Floats:
        """R⁻¹ times each column. Standard normal columns become draws with precision Q."""
        result = np.empty_like(white)
        dense = self._dense_solve(white[self.dense_rows], "T")
        remainder = white[self.sparse_rows] - self.cross @ dense
        result[self.dense_rows] = dense
        result[self.sparse_rows] = self._sparse_backward(remainder)
        return result

    def solve(self, right: Floats) -> Floats:
        """Q⁻¹ times a vector, or times each column."""
        white = right.reshape(self.size, -1).copy()
        part = white[self.sparse_rows]
        _substitute(self.lower, part, False)
        part /= np.sqrt(self.pivots)[:, None]
        white[self.sparse_rows] = part
        remainder = white[self.dense_rows] - self.cross.T @ part
        white[self.dense_rows] = self._dense_solve(remainder, "N")
        return self.coloured(white).reshape(right.shape)

    def variances(self) -> Floats:
        """The diagonal of Q⁻¹."""
        inverse_root = self._dense_solve(np.eye(len(self.root)), "T")
        through_dense = self._sparse_backward(self.cross @ inverse_root)
        from_dense = np.einsum("ij,ij->i", through_dense, through_dense)
        result = np.empty(self.size)
        result[self.dense_rows] = np.sum(inverse_root**2, axis=1)
        result[self.sparse_rows] = _inverse_diagonal(self.lower, self.pivots) + from_dense
        return result
