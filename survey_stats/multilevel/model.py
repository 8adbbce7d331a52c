"""A multilevel model as the solver and the sampler take it.

Its linear indices are ``offset + x β + Σ members · basis · u`` over its terms. The effects u are
independent normals, whose log standard deviations are linear in a few hyperparameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy import linalg, sparse

from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.multilevel.priors import LOG_NORMAL, Prior, as_array


class RowLikelihood(Protocol):
    """What a family gives the solver."""

    @property
    def concave(self) -> bool: ...

    def derivatives(self, index: Floats) -> tuple[Floats, Any]:
        """The log likelihood's slopes in the indices, and minus its Hessian as a sparse matrix.

        A concave likelihood may be given several columns of indices, and averages over them.
        """


@dataclass(frozen=True)
class Hyperparameter:
    """A standard deviation, which is handled as its log, or an exponent that shapes one."""

    name: str
    prior: Prior
    is_sd: bool = True

    def start(self, scale: float) -> float:
        """Where the search begins, given the size of an ordinary change in the index."""
        if not self.is_sd:
            return self.prior.centre
        typical = self.prior.centre if self.prior.df == LOG_NORMAL else self.prior.scale / 2
        return float(np.log(min(typical, 0.5 * scale)))


def indicators(codes: Ints, levels: int) -> sparse.csr_array:
    """Rows by levels. A row whose code is negative is in none."""
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), levels))


@dataclass(frozen=True, kw_only=True)
class Term:
    """Random effects: one for each level, or the weights of some basis functions of the levels."""

    members: sparse.csr_array
    """Indices by levels."""
    hyperparameters: Sequence[Hyperparameter]
    loadings: Floats
    """Effects by hyperparameters: log sd = ``log_sd`` + loadings · hyperparameters."""
    log_sd: Floats
    basis: Floats | None = None
    """Levels by effects."""

    @classmethod
    def intercepts(cls, codes: Ints, levels: int, sd: Hyperparameter) -> "Term":
        return cls(
            members=indicators(codes, levels),
            hyperparameters=[sd],
            loadings=np.ones((levels, 1)),
            log_sd=np.zeros(levels),
        )

    @property
    def size(self) -> int:
        return len(self.loadings)

    @property
    def codes(self) -> Ints:
        """Each row's level, if every row has one."""
        return self.members.indices

    @property
    def row_keys(self) -> np.ndarray:
        """What rows must share for its part in their indices to be the same."""
        return self.codes

    def correlated(self, hyperparameters: Floats, independent: Floats) -> Floats:
        """Draws of its effects from the prior, given independent ones of the right sizes."""
        return independent


def _expanded(by_level: sparse.csr_array, basis: Floats | None) -> Floats:
    return np.asarray(by_level.toarray() if basis is None else by_level.tocsr() @ basis)


@dataclass(frozen=True, kw_only=True)
class Multilevel:
    """The latent vector is the coefficients, and then each term's effects."""

    likelihood: RowLikelihood
    x: sparse.csr_array
    terms: Sequence[Term]
    prior_precision: Floats
    prior_mean: Floats
    """With the precision, a normal prior on the coefficients."""
    offset: Floats | float = 0
    scale: Floats | float = 1
    """How large an ordinary change in each index is."""

    @property
    def coefficients(self) -> int:
        return int(self.x.shape[1])

    @cached_property
    def starts(self) -> Ints:
        """Where each term's effects start in the latent vector, and then its length."""
        return np.cumsum([self.coefficients, *(term.size for term in self.terms)])

    @cached_property
    def hyperparameters(self) -> list[Hyperparameter]:
        return [one for term in self.terms for one in term.hyperparameters]

    @cached_property
    def logged(self) -> Mask:
        return np.array([one.is_sd for one in self.hyperparameters], dtype=bool)

    @cached_property
    def hyperpriors(self) -> Floats:
        return as_array(one.prior for one in self.hyperparameters)

    @cached_property
    def loadings(self) -> Floats:
        return np.asarray(linalg.block_diag(np.empty((0, 0)), *(x.loadings for x in self.terms)))

    @cached_property
    def base_log_sd(self) -> Floats:
        return np.concatenate([[], *(term.log_sd for term in self.terms)])

    def sd(self, point: Floats) -> Floats:
        """Each effect's prior standard deviation, under these hyperparameters."""
        return np.exp(self.base_log_sd + self.loadings @ point)

    @cached_property
    def dense(self) -> Mask:
        """Which latent values touch most rows: the coefficients, and basis functions' weights."""
        kinds = [True, *(term.basis is not None for term in self.terms)]
        return np.repeat(kinds, np.diff(self.starts, prepend=0))

    @cached_property
    def sparse_design(self) -> sparse.csr_array:
        parts = [term.members for term in self.terms if term.basis is None]
        return sparse.hstack([sparse.csr_array((self.x.shape[0], 0)), *parts], "csr")

    @cached_property
    def dense_design(self) -> tuple[sparse.csr_array, Floats]:
        """The dense values' design as a product, so that no basis is repeated for each row."""
        smooth = [term for term in self.terms if term.basis is not None]
        members = sparse.hstack([self.x, *(term.members for term in smooth)], "csr")
        return members, linalg.block_diag(np.eye(self.coefficients), *(x.basis for x in smooth))

    @cached_property
    def _smooth(self) -> list[tuple[sparse.csr_array, Floats, slice]]:
        """For each term that has a basis: its members, that basis, and its latent values."""
        return [
            (term.members, term.basis, slice(start, start + term.size))
            for term, start in zip(self.terms, self.starts, strict=False)
            if term.basis is not None
        ]

    def times(self, latent: Floats) -> Floats:
        """The design times a latent vector, or times several as columns."""
        result = self.x @ latent[: self.coefficients] + self.sparse_design @ latent[~self.dense]
        for members, basis, own in self._smooth:
            result += members @ (basis @ latent[own])
        return np.asarray(result)

    def transposed_times(self, values: Floats, rows: slice | None = None) -> Floats:
        """The transposed design of some rows, times a vector or times several as columns."""

        def sums(members: sparse.csr_array) -> Floats:
            return np.asarray((members if rows is None else members[rows]).T @ values)

        result = np.empty((len(self.dense), *values.shape[1:]))
        result[: self.coefficients] = sums(self.x)
        result[~self.dense] = sums(self.sparse_design)
        for members, basis, own in self._smooth:
            result[own] = basis.T @ sums(members)
        return result

    def dense_products(self, weight: Any) -> tuple[Floats, Floats]:
        """With X the dense values' design and Z the others', X′ weight X and Z′ weight X."""
        parts: list[tuple[sparse.csr_array, Floats | None]] = [(self.x, None)]
        parts += [(members, basis) for members, basis, _ in self._smooth]
        starts = np.cumsum(
            [0, self.coefficients, *(basis.shape[1] for _, basis, _ in self._smooth)]
        )
        spans = [slice(*ends) for ends in pairwise(starts)]
        dense = np.empty((starts[-1], starts[-1]))
        cross = np.empty((self.sparse_design.shape[1], starts[-1]))
        # The narrower of two parts is expanded first, which is the less work.
        by_width = np.argsort(np.diff(starts), kind="stable")
        for turn, j in enumerate(by_width):
            members, basis = parts[j]
            weighted = weight @ members
            cross[:, spans[j]] = _expanded(self.sparse_design.T @ weighted, basis)
            for i in by_width[turn:]:
                others, their_basis = parts[i]
                block = _expanded(others.T @ weighted, basis)
                if their_basis is not None:
                    block = their_basis.T @ block
                dense[spans[j], spans[i]] = block.T
                dense[spans[i], spans[j]] = block
        return dense, cross

    def split(self, latent: Floats) -> tuple[Floats, list[Floats]]:
        """Draws of the latent vector as the coefficients, and each term's effects."""
        coefficients, *effects, _ = np.split(latent, self.starts, axis=-1)
        return coefficients, effects
