"""A ``(1 + x | group)`` term for the solver and the sampler, with its priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core.arrays import Floats, Ints
from survey_stats.multilevel.model import Hyperparameter, Term
from survey_stats.multilevel.priors import LKJ, Prior
from survey_stats.multilevel.slopes import SlopeGroup


@dataclass(frozen=True, kw_only=True)
class SlopeTerm(Term):
    """Its effects are each varying column's in turn. The solver takes them as independent.

    Its hyperparameters are each column's standard deviation, and then for each pair the atanh of
    its partial correlation given the earlier columns. Under an LKJ prior those are independent
    (Lewandowski, Kurowicka and Joe 2009).
    """

    width: int
    """How many columns vary."""
    pairs: Sequence[tuple[int, int]]

    @classmethod
    def of(
        cls, group: SlopeGroup, data: pd.DataFrame, sd_priors: Sequence[Prior], lkj: Prior | None
    ) -> "SlopeTerm":
        codes = group.codes(data, alone=True)
        z = np.nan_to_num(group.z(data))  # Only a row that is not selected can lack a value.
        levels, width = codes.max() + 1, z.shape[1]
        hyperparameters = [
            Hyperparameter(group.sd_of(column), prior)
            for column, prior in zip(group.varying, sd_priors, strict=True)
        ]
        if lkj is not None:
            shapes = [
                lkj.scale + (len(block) - 2 - given) / 2
                for block in group.blocks
                for given, _ in combinations(range(len(block)), 2)
            ]
            hyperparameters += [
                Hyperparameter(name, Prior(LKJ, 0, shape), is_sd=False)
                for name, shape in zip(group.correlation_names, shapes, strict=True)
            ]
        effects = codes[:, None] + levels * np.arange(width)
        starts = width * np.arange(len(z) + 1)
        return cls(
            members=sparse.csr_array(
                (z.ravel(), effects.ravel(), starts), (len(z), levels * width)
            ),
            hyperparameters=hyperparameters,
            loadings=np.eye(width, len(hyperparameters)).repeat(levels, axis=0),
            log_sd=np.zeros(levels * width),
            width=width,
            pairs=group.pairs,
        )

    @property
    def codes(self) -> Ints:
        return self.members.indices[:: self.width]

    @property
    def row_keys(self) -> np.ndarray:
        return np.column_stack([self.codes, self.members.data.reshape(-1, self.width)])

    def _by_column(self, effects: Floats) -> Floats:
        return effects.reshape(len(effects), self.width, -1)

    def _correlation_root(self, hyperparameters: Floats) -> Floats:
        """For each draw, Cholesky's factor of the correlation matrix."""
        root = np.zeros((len(hyperparameters), self.width, self.width))
        left = np.ones((len(hyperparameters), self.width))
        for (a, b), atanh in zip(self.pairs, hyperparameters.T[self.width :], strict=True):
            root[:, b, a] = left[:, b] * np.tanh(atanh)
            left[:, b] /= np.cosh(atanh)
        return root + left[..., None] * np.eye(self.width)

    def correlated(self, hyperparameters: Floats, independent: Floats) -> Floats:
        sd = hyperparameters[:, : self.width, None]
        standard = self._correlation_root(hyperparameters) @ (self._by_column(independent) / sd)
        return (sd * standard).reshape(independent.shape)

    def parameters(self, hyperparameters: Floats, effects: Floats, levels: int) -> Floats:
        """Draws of its group's ``parameters``, which leave out the rows of unknown level."""
        root = self._correlation_root(hyperparameters)
        correlations = [np.sum(root[:, a] * root[:, b], axis=1) for a, b in self.pairs]
        known = self._by_column(effects)[..., :levels].reshape(len(effects), -1)
        return np.column_stack([known, hyperparameters[:, 1 : self.width], *correlations])
