"""A few census cells that stand for thousands: an interpolative decomposition.

What a cell adds to an area's sum is a smooth function of its indices, whatever the draw and the
place. So every cell's term is very nearly one fixed combination of a few cells' terms,

    term[c] ≈ Σ_j term[j] T[j, c],   and   Σ_c weight[c] term[c] ≈ Σ_j (T weight)[j] term[j].

The kernels then run on those few cells, with weights that may be negative. See Cheng, Gimbutas,
Martinsson and Rokhlin (2005), "On the compression of low rank matrices".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats, Ints

_MOST_AT_ONCE = 4096
"""Cells that are decomposed together."""
_LEAST_GAIN = 2
"""How many times fewer the kept cells must be."""
_RESIDUALS = (2.6e-3, 1.2e-3, 3.2e-4)
"""The root mean square error that each skeleton leaves in an average cell's term."""
_LANES = 16
"""The kernels take this many cells at a time, and any that are left over one by one."""
_HELD_OUT = 5
"""One example in this many is kept for testing."""
_CONSTANT = 30
"""An example in which every cell's term is this large makes sure that no people are lost."""


class _Piece(NamedTuple):
    members: Ints
    kept: Ints
    interpolation: Floats | None = None
    """Kept cells by members; None if all are kept."""
    errors: Floats | None = None
    """Held-out examples by members."""


def _pieces(terms_of: Callable[[Ints], Floats], importance: Floats, members: Ints) -> list[_Piece]:
    """One for each of the `_RESIDUALS`. Each keeps the cells of the one before, and more."""
    examples = terms_of(members)
    held_out, terms = np.split(examples, [len(examples) // _HELD_OUT])
    terms[-1] = _CONSTANT * np.sqrt(len(terms))
    # Pivoting takes next the cell that the others predict worst, among most people.
    scale = np.sqrt(importance[members] / importance[members].mean())
    terms *= scale
    products = linalg.blas.dsyrk(1 / len(terms), terms.T)
    factor, pivots, steps, _ = linalg.lapack.dpstrf(
        products, tol=_RESIDUALS[-1] ** 2, overwrite_a=True
    )
    pieces = []
    for residual in _RESIDUALS:
        rank = np.count_nonzero(np.diag(factor)[:steps] >= residual)
        if rank > 4 * _LANES:
            rank -= rank % _LANES
        if _LEAST_GAIN * rank > min(terms.shape):
            pieces.append(_Piece(members, members))
            continue
        taken = pivots[:rank] - 1
        rows = np.triu(factor[:rank])
        interpolation = linalg.solve_triangular(rows[:, :rank], rows)[:, np.argsort(pivots)]
        interpolation *= scale[taken, None] / scale
        interpolation /= interpolation.sum(axis=0)
        errors = held_out[:, taken] @ interpolation - held_out
        pieces.append(_Piece(members, members[taken], interpolation, errors))
    return pieces


@dataclass(frozen=True)
class Skeleton:
    pieces: Sequence[_Piece]

    @classmethod
    def ever_finer(
        cls, terms_of: Callable[[Ints], Floats], importance: Floats, subgroup_of_cell: Ints
    ) -> list["Skeleton"]:
        """``terms_of`` gives examples by cells. A cell stands only for others of its subgroup."""
        together = []
        for subgroup in np.unique(subgroup_of_cell):
            members = np.flatnonzero(subgroup_of_cell == subgroup)
            together += np.array_split(members, -(-len(members) // _MOST_AT_ONCE))
        with parallel.single_threaded_blas():
            found = parallel.map_blocks(partial(_pieces, terms_of, importance), together)
        return [cls(pieces) for pieces in zip(*found, strict=True)]

    @property
    def kept(self) -> Ints:
        return np.concatenate([piece.kept for piece in self.pieces])

    @property
    def is_worthwhile(self) -> bool:
        return _LEAST_GAIN * len(self.kept) <= sum(len(piece.members) for piece in self.pieces)

    def weights(self, weights: Floats) -> Floats:
        """From areas by all the cells, to areas by the kept ones."""
        parts = []
        for members, _, interpolation, _ in self.pieces:
            own = weights[:, members]
            parts.append(own if interpolation is None else own @ interpolation.T)
        return np.hstack(parts)

    def worst_errors(self, weights: Floats) -> Floats:
        """Each area's largest error in a subgroup's mean, over the held-out examples."""
        worst = np.zeros(len(weights))
        for members, _, _, errors in self.pieces:
            if errors is not None:
                own = weights[:, members]
                people = np.maximum(own.sum(axis=1), 1e-300)
                worst = np.maximum(worst, np.abs(own @ errors.T).max(axis=1) / people)
        return worst
