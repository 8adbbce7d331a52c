"""A multilevel regression's posterior, arranged for the sampler."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg

from survey_stats.bayes import density
from survey_stats.bayes.approximation import Rows, choose_axes
from survey_stats.bayes.priors import Priors
from survey_stats.bayes.target import Target, bound
from survey_stats.core import limits
from survey_stats.core.arrays import Floats, Ints
from survey_stats.models.groups import Group, levels_of
from survey_stats.models.links import Link
from survey_stats.models.regression import Equation
from survey_stats.models.sample import Sample


def _codes(group: Group, data: pd.DataFrame) -> Ints:
    """Each row's level. A row of unknown level is taken to be alone in a level of its own."""
    codes, _ = levels_of(group.term, data)
    codes[codes < 0] = len(group.levels) + np.arange(np.count_nonzero(codes < 0))
    return codes


def merge_rows(x: Floats, y: Floats, weights: Floats, codes: list[Ints]) -> Rows:
    """Merge respondents who share every predictor and group into one binomial row."""
    table = pd.DataFrame(np.column_stack([*codes, x]))
    row = table.groupby(list(table.columns)).ngroup().to_numpy()
    _, first = np.unique(row, return_index=True)
    yes, no = (np.bincount(row, weights * side).astype(float) for side in (y, 1 - y))
    return Rows(x[first], yes, no, tuple(column[first] for column in codes))


@dataclass(frozen=True)
class Problem:
    """A regression's data and priors."""

    x: Floats
    y: Floats
    sample: Sample
    equation: Equation
    link: Link
    priors: Priors
    whiten: Floats

    @property
    def names(self) -> list[str]:
        groups = self.equation.groups
        effects = [f"{g.term.name}[{':'.join(level)}]" for g in groups for level in g.levels]
        return [*self.priors.coefficients, *self.priors.deviations, *effects]

    def target(self) -> Target:
        """The posterior, whose kept parameters are in the order that `Equation` reads them."""
        codes = [_codes(group, self.sample.data) for group in self.equation.groups]
        order = np.argsort([column.max() for column in codes], kind="stable")
        rows = merge_rows(self.x, self.y, self.sample.unit_weights, [codes[k] for k in order])
        limits.COARSE_GROUPS.check(sum(rows.sizes[:-1]), "This model", "Use fewer group terms.")

        whitened = replace(rows, x=rows.x @ self.whiten)
        axes = choose_axes(whitened, self.link, *self.priors.normal_part(self.whiten))
        deviations = list(self.priors.deviations.items())
        priors = replace(self.priors, deviations=dict(deviations[k] for k in order))
        posterior = density.Posterior.of(rows, self.link, axes.unwhitened(self.whiten), priors)

        p, place = self.x.shape[1], np.argsort(order)
        starts = np.cumsum([p, *rows.sizes])
        effects = [
            starts[place[k]] + np.arange(len(g.levels)) for k, g in enumerate(self.equation.groups)
        ]
        kept = np.concatenate([np.arange(p), starts[-1] + place, *effects]).astype(np.intp)

        centre = np.append(np.log(axes.sd), np.zeros(starts[-1]))
        expand = bound(density.expand, centre, posterior)

        def parameters(point: Floats) -> Floats:
            theta, _, sd = expand(point)
            return np.concatenate([theta, sd])[kept]

        return Target(bound(density.log_density, centre, posterior), parameters, centre)

    def widened(self, draws: Floats) -> Floats:
        """Stretch a weighted pseudo-posterior about its mean until it has the sandwich's spread.

        With A = information + prior precision and B = score variance + prior precision, the draws
        have covariance about A⁻¹, but the estimate has A⁻¹ B A⁻¹. No direction is narrowed.
        """
        mean, x, weights = draws.mean(axis=0), self.x @ self.whiten, self.sample.unit_weights
        slope, curvature = self.link.derivatives(self.x @ mean, 2 * self.y - 1)
        prior, _ = self.priors.normal_part(self.whiten)
        a, b = (x.T * w @ x + prior for w in (weights * curvature, (weights * slope) ** 2))
        ratios, axes = linalg.eigh(b, a)
        axes = self.whiten @ axes
        standard = np.linalg.solve(axes, (draws - mean).T).T
        return np.asarray(mean + (standard * np.sqrt(ratios.clip(1))) @ axes.T)
