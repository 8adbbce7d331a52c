"""A posterior of one or two equations with group intercepts, arranged for the sampler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from survey_stats.bayes import density
from survey_stats.bayes.approximation import Indices, choose_axes
from survey_stats.bayes.likelihoods import BinaryRows, BivariateRows
from survey_stats.bayes.priors import Priors
from survey_stats.bayes.target import Target, bound
from survey_stats.core import limits
from survey_stats.core.arrays import Floats, Ints
from survey_stats.models.equation import Equation
from survey_stats.models.groups import Group, levels_of
from survey_stats.models.links import Link
from survey_stats.models.parametric import parameter_table
from survey_stats.models.sample import Sample


def _codes(group: Group, data: pd.DataFrame) -> Ints:
    """Each row's level. A row of unknown level is taken to be alone in a level of its own."""
    codes, _ = levels_of(group.term, data)
    codes[codes < 0] = len(group.levels) + np.arange(np.count_nonzero(codes < 0))
    return codes


def _merged(columns: Sequence[np.ndarray]) -> tuple[Ints, Ints]:
    """Which distinct row each respondent has, and the first respondent who has each."""
    table = pd.DataFrame(np.column_stack(columns))
    row = table.groupby(list(table.columns)).ngroup().to_numpy()
    return row, np.unique(row, return_index=True)[1]


@dataclass(frozen=True)
class Problem:
    """The data and the priors. With two equations, athrho follows their coefficients."""

    sample: Sample
    equations: tuple[Equation, ...]
    matrices: Sequence[Floats]
    y: Floats
    link: Link
    priors: Priors
    whiten: Floats

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return parameter_table(self.equations)

    @property
    def inputs(self) -> list[object]:
        """All that the posterior depends on. No label is among it."""
        groups = [[_codes(g, self.sample.data) for g in e.groups] for e in self.equations]
        sizes = [[len(g.levels) for g in e.groups] for e in self.equations]
        priors = repr(
            [list(x.values()) for x in (self.priors.coefficients, self.priors.deviations)]
        )
        rows = [*self.matrices, self.y, self.sample.unit_weights]
        return [self.link.name, rows, groups, sizes, priors, self.priors.anchor]

    def _rows(self, row: Ints, first: Ints) -> tuple[sparse.csr_array, BinaryRows | BivariateRows]:
        """The coefficients' design over the distinct rows, and those rows' likelihood."""
        weights, blocks = (
            self.sample.unit_weights,
            [sparse.csr_array(x[first]) for x in self.matrices],
        )
        if len(blocks) == 1:
            counts = [np.bincount(row, weights * (self.y[0] == value)) for value in (0, 1)]
            return blocks[0], BinaryRows(self.link, np.column_stack(counts).astype(float))
        design = sparse.block_diag([*blocks, sparse.csr_array(np.ones((len(first), 1)))], "csr")
        signs = np.ascontiguousarray(2 * self.y[:, first] - 1)
        return design, BivariateRows(signs, np.bincount(row, weights).astype(float))

    def target(self) -> Target:
        """The posterior, whose kept parameters are in the order of `parameters`."""
        terms = [
            (i, group) for i, equation in enumerate(self.equations) for group in equation.groups
        ]
        codes = [_codes(group, self.sample.data) for _, group in terms]
        row, first = _merged([*codes, *self.matrices, *(self.y if len(self.y) > 1 else [])])
        x, rows = self._rows(row, first)
        order = np.argsort([column.max() for column in codes], kind="stable")
        n = len(first)
        groups = tuple(
            sparse.csr_array(
                (np.ones(n), (terms[k][0] * n + np.arange(n), codes[k][first])),
                (x.shape[0], codes[k].max() + 1),
            )
            for k in order
        )
        indices = Indices(x, groups, rows.derivatives)
        limits.COARSE_GROUPS.check(sum(indices.sizes[:-1]), "This model", "Use fewer group terms.")

        whitened = replace(indices, x=x @ sparse.csr_array(self.whiten))
        axes = choose_axes(whitened, *self.priors.normal_part(self.whiten)).unwhitened(self.whiten)
        deviations = list(self.priors.deviations.items())
        priors = replace(self.priors, deviations=dict(deviations[k] for k in order))
        posterior = density.Posterior.of(indices, axes, priors)

        starts, place = np.cumsum([x.shape[1], *indices.sizes]), np.argsort(order)
        effects = [
            starts[place[k]] + j
            for k, (_, group) in enumerate(terms)
            for j in range(len(group.levels))
        ]
        kept = np.empty(len(self.parameters), dtype=np.intp)
        for kind, source in (
            ("coefficient", range(starts[0])),
            ("sd", starts[-1] + place),
            ("effect", effects),
        ):
            kept[self.parameters["kind"] == kind] = source
        centre = np.append(np.log(axes.sd), np.zeros(starts[-1]))
        expand = bound(density.expand, posterior, centre)

        def parameters(point: Floats) -> Floats:
            theta, _, sd = expand(point)
            return np.concatenate([theta, sd])[kept]

        return Target(bound(*rows.kernel(posterior), centre), parameters, centre)

    def widened(self, draws: Floats) -> Floats:
        """Stretch a weighted pseudo-posterior about its mean until it has the sandwich's spread.

        For scores s, let A = Σ w s s′ + prior precision and B = Σ w² s s′ + prior precision. The
        draws have covariance about A⁻¹, but the estimate has A⁻¹ B A⁻¹. No direction is narrowed.
        """
        everyone, mean = np.arange(self.y.shape[1]), draws.mean(axis=0)
        x, rows = self._rows(everyone, everyone)
        slopes, _ = rows.derivatives(x @ mean)
        adding = sparse.hstack([sparse.eye_array(len(everyone))] * (len(slopes) // len(everyone)))
        scores = (adding @ sparse.diags_array(slopes) @ x) @ self.whiten
        prior, _ = self.priors.normal_part(self.whiten)
        a, b = scores.T / self.sample.unit_weights @ scores + prior, scores.T @ scores + prior
        ratios, axes = linalg.eigh(b, a)
        axes = self.whiten @ axes
        standard = np.linalg.solve(axes, (draws - mean).T).T
        return np.asarray(mean + (standard * np.sqrt(ratios.clip(1))) @ axes.T)
