"""Cholesky factors of one matrix plus each of many diagonals, for the work of a few.

The Schur complement changes smoothly with the few hyperparameters behind the diagonals. So it is
computed for some of them, and every other is a linear combination of those. Its products with a few
random vectors show which are needed, and with what weights. This is the empirical interpolation
method of Barrault, Maday, Nguyen and Patera (2004).
"""

import numpy as np
from scipy import linalg

from survey_stats.core import parallel, seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.multilevel.precision import Cholesky, SparseFactor, plus_diagonal

_FEWEST_DENSE = 64
"""With fewer dense rows than this, an exact Schur complement costs no more."""
_PROBES = 4
_TOLERANCE = 0.15
"""For the root sum of squares of the relative errors in all directions, under the weakest prior.

Under each diagonal's own prior it is far less: a log determinant is off by about 0.02.
"""
_AT_ONCE = 8


def are_worthwhile(near: Cholesky) -> bool:
    return _FEWEST_DENSE <= len(near.root) <= len(near.pivots)


def _sketches(weakest: Cholesky, of_sparse: list[SparseFactor]) -> Floats:
    """A column for each: what elimination takes from the dense block, times the probes.

    They are in units in which the weakest prior's Schur complement is the identity.
    """
    cross = weakest.blocks.cross
    probes = seeds.stream(0, "sketches").standard_normal((cross.shape[1], _PROBES))
    probed = cross @ weakest.dense_solve(probes / np.sqrt(_PROBES), "T")
    explained = cross.T @ np.hstack([one.solve(probed) for one in of_sparse])
    by_factor = weakest.dense_solve(explained, "N").reshape(-1, len(of_sparse), _PROBES)
    return by_factor.transpose(0, 2, 1).reshape(-1, len(of_sparse))


def _interpolation(sketches: Floats) -> tuple[Ints, Floats]:
    """The columns to compute, the first always among them; and each column's weights on those."""
    triangle, pivots = linalg.qr(sketches - sketches[:, :1], mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > _TOLERANCE)
    weights = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank])
    weights = weights[:, np.argsort(pivots)].T
    return np.append(0, pivots[:rank]), np.column_stack([1 - weights.sum(axis=1), weights])


def related_factors(near: Cholesky, diagonals: Floats) -> list[Cholesky]:
    """One for each row of ``diagonals``, of the matrix and in the order that ``near`` has."""
    blocks, order = near.blocks, near.of_sparse.order
    ordered = blocks.sparse[order][:, order].tocsc()

    def sparse_factor(diagonal: Floats) -> SparseFactor:
        return SparseFactor.of(plus_diagonal(ordered, diagonal[~blocks.is_dense][order]), order)

    of_sparse = parallel.map_blocks(sparse_factor, diagonals)
    weakest = blocks.factor(diagonals.min(axis=0), order)
    computed, weights = _interpolation(_sketches(weakest, of_sparse))
    exact = np.array(parallel.map_blocks(blocks.schur_complement, (of_sparse[k] for k in computed)))

    def completed(first: int) -> list[Cholesky]:
        some = slice(first, first + _AT_ONCE)
        complements = np.tensordot(weights[some], exact, axes=1)
        return list(map(blocks.completed, of_sparse[some], complements, diagonals[some]))

    batches = parallel.map_blocks(completed, range(0, len(diagonals), _AT_ONCE))
    return [factor for batch in batches for factor in batch]
