"""A ``(1 + x | group)`` term, whose levels each have several effects that may be correlated."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError
from survey_stats.formula.model_matrix import INTERCEPT, ModelMatrix
from survey_stats.formula.terms import Formula, GroupTerm
from survey_stats.multilevel.groups import Group

_MOST_VARYING = 20


class SlopeParameters(NamedTuple):
    """A term's parameters. Any axes of draws come first."""

    effects: Floats
    """Varying columns by levels."""
    sd: Floats
    """Of each varying column."""
    correlations: Floats
    """Of each of the term's pairs."""


def correlation_root(correlation: Floats) -> Floats:
    """Cholesky's factor of each matrix, which may be singular. Its rows have length one."""
    root = np.zeros_like(correlation)
    for j in range(correlation.shape[-1]):
        rest = correlation[..., j:, j] - np.einsum(
            "...ik,...k->...i", root[..., j:, :j], root[..., j, :j]
        )
        pivot = rest[..., :1]
        root[..., j:, j] = np.where(pivot > 1e-12, rest / np.sqrt(pivot.clip(1e-12)), 0)
    return np.asarray(root / np.linalg.norm(root, axis=-1, keepdims=True))


@dataclass(frozen=True, kw_only=True)
class SlopeGroup(Group):
    """A row's effect is z′u, where z has its varying columns and u its level's effects.

    Its parameters are the first column's standard deviation, and then those that `parameters`
    lists: each column's effects in turn, the other standard deviations, and the correlations.
    """

    model_matrix: ModelMatrix = field(compare=False)
    """Of the varying columns."""

    @cached_property
    def varying(self) -> list[str]:
        return self.model_matrix.names

    @cached_property
    def blocks(self) -> list[list[int]]:
        set_of_term = {
            ":".join(node.text for node in term) or INTERCEPT: k
            for k, terms in enumerate(self.term.correlated)
            for term in terms
        }
        blocks: dict[object, list[int]] = {}
        for j, column in enumerate(self.model_matrix.columns):
            blocks.setdefault(set_of_term.get(column.term, column.name), []).append(j)
        return list(blocks.values())

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return [pair for block in self.blocks for pair in combinations(block, 2)]

    def z(self, data: pd.DataFrame) -> Floats:
        return self.model_matrix.build(data)

    @cached_property
    def parameters(self) -> list[tuple[str, str]]:
        intercepts = [name for name, _ in super().parameters]
        effects = [
            name if column == INTERCEPT else f"{column} | {name}"
            for column in self.varying
            for name in intercepts
        ]
        return [
            *((name, "effect") for name in effects),
            *((self.sd_of(column), "sd") for column in self.varying[1:]),
            *((name, "shape") for name in self.correlation_names),
        ]

    @property
    def size(self) -> int:
        return len(self.parameters)

    def unpack(self, fitted: Floats, sd: Floats) -> SlopeParameters:
        """From draws of its `parameters` and of its first standard deviation."""
        width, count = len(self.varying), len(self.levels)
        ends = np.cumsum([width * count, width - 1])
        effects, others, correlations = np.split(fitted, ends, axis=-1)
        return SlopeParameters(
            effects=effects.reshape(*effects.shape[:-1], width, count),
            sd=np.concatenate([sd[..., None], others], axis=-1),
            correlations=correlations,
        )

    def covariance_root(self, sd: Floats, correlations: Floats) -> Floats:
        """For each draw, a lower triangle L for which a level's effects have covariance L L′."""
        matrix = np.tile(np.eye(sd.shape[-1]), (*sd.shape[:-1], 1, 1))
        for k, (a, b) in enumerate(self.pairs):
            matrix[..., a, b] = matrix[..., b, a] = correlations[..., k]
        return np.asarray(sd[..., None] * correlation_root(matrix))

    def effects(
        self, data: pd.DataFrame, fitted: Floats, sd: Floats, seed: int, outcome: str
    ) -> Floats:
        return self.effects_at(self.z(data), data, self.unpack(fitted, sd), seed, outcome)

    def effects_at(
        self, z: Floats, data: pd.DataFrame, own: SlopeParameters, seed: int, outcome: str
    ) -> Floats:
        """The `effects` of rows whose varying columns are given."""
        codes, levels, positions = self._located(data)
        draws, width = own.sd.shape
        effects = np.empty((len(levels), width, draws))
        effects[positions >= 0] = own.effects.T[positions[positions >= 0]]
        if len(new := np.flatnonzero(positions < 0)):
            for i in new:
                self._stream(seed, outcome, levels[i]).standard_normal(out=effects[i])
            root = self.covariance_root(own.sd, own.correlations)
            effects[new] = np.einsum("dab,lbd->lad", root, effects[new])
        total = np.zeros((len(data), draws))
        for j in range(width):
            total += z[:, j, None] * effects[codes, j]
        return total.T


def learn_group(term: GroupTerm, formula: Formula, data: pd.DataFrame) -> Group:
    """One of a formula's group terms, with its slopes if it has any."""
    group = Group.learn(term, data)
    if not term.slopes:
        return group
    own = replace(
        formula,
        intercept=() in term.varying,
        has_cutpoints=False,
        terms=term.slopes,
        groups=(),
        offsets=(),
    )
    group = SlopeGroup(
        term, group.levels, group.respondents, model_matrix=ModelMatrix.learn(own, data)
    )
    _check_varying(group, data)
    return group


def _check_varying(group: SlopeGroup, data: pd.DataFrame) -> None:
    name, width = group.term.name, len(group.varying)
    if width > _MOST_VARYING:
        raise DataError(
            f"{width} coefficients vary by {name}, and the most is {_MOST_VARYING}. For a factor "
            f"with many levels write (1 | {name}/factor)."
        )
    z, codes = group.z(data), group.codes(data)
    known = (codes >= 0) & ~np.isnan(z).any(axis=1)  # A row that is not selected may lack one.
    z = z[known]
    _, first, codes = np.unique(codes[known], return_index=True, return_inverse=True)
    if INTERCEPT in group.varying:
        is_constant = (z == z[first][codes]).all(axis=0)
        if constant := [group.varying[j] for j in np.flatnonzero(is_constant)[1:]]:
            raise DataError(
                f"{constant[0]} is the same for everyone in each group of {name}, so its slope "
                "cannot vary between them. Take it out of the group term."
            )
    sizes = np.linalg.norm(z, axis=0)
    if not sizes.all() or np.linalg.matrix_rank(z / sizes, tol=1e-9) < width:
        raise DataError(
            f"The columns that vary by {name} are collinear: {', '.join(group.varying)}. "
            "Take one out of the group term."
        )
