"""The place model for one yes/no variable, by the multilevel solver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from survey_stats.core import frames, seeds
from survey_stats.core.arrays import Floats
from survey_stats.estimation import solver
from survey_stats.estimation.multilevel import Hyperparameter, Multilevel, Term, indicators
from survey_stats.formula.terms import GroupTerm
from survey_stats.models import weighting
from survey_stats.models.area_group import AreaGroup
from survey_stats.models.binary_rows import BinaryRows
from survey_stats.models.contract import blocks
from survey_stats.models.groups import Group
from survey_stats.models.links import Link
from survey_stats.models.place_terms import CLUSTER
from survey_stats.models.sample import Sample
from survey_stats.population.places import Places

_FACTOR_SD = 2.5
"""The prior on a wave's or a subgroup's overall difference, in log-odds."""


@dataclass(frozen=True, kw_only=True)
class Covariates:
    """Respondents' columns, and a normal prior on their coefficients."""

    x: Floats
    prior_mean: Floats
    prior_precision: Floats

    @classmethod
    def independent(cls, x: Floats, *, sd: Floats | float) -> "Covariates":
        width = x.shape[1]
        precision = np.diag(np.broadcast_to(sd, width) ** -2.0)
        return cls(x=x, prior_mean=np.zeros(width), prior_precision=precision)


@dataclass(frozen=True)
class GroupDraws:
    group: Group
    sd: Floats
    parameters: Floats


@dataclass(frozen=True, kw_only=True)
class PlaceEffects:
    """Draws, for people within a typical cluster. Times ``attenuation`` they are for everyone."""

    name: str
    seed: int
    coefficients: Floats
    level: Floats
    """How far the sampling weights moved the respondents' mean index."""
    parts: Sequence[GroupDraws]
    cluster_sd: Floats
    attenuation: Floats

    def shift(self, rows: pd.DataFrame, having: str | None = None) -> Floats:
        """Draws by rows: the terms whose columns the rows have, or only those ``having`` one."""
        total = np.zeros((len(rows), len(self.level))).T
        for part in self.parts:
            columns = part.group.term.columns
            if set(columns) <= set(rows.columns) and having in (None, *columns):
                for some in blocks(len(rows), len(total)):
                    total[:, some] += part.group.effects(
                        rows.iloc[some], part.parameters, part.sd, self.seed, self.name
                    )
        return total


@dataclass(frozen=True, kw_only=True, eq=False)
class PlaceModel:
    """y ~ F(offset + covariates + factors + groups + clusters), over the rows where y is known."""

    places: Places
    sample: Sample
    y: Floats
    link: Link
    covariates: Covariates
    factors: Sequence[str]
    """Columns of the places' data that get a fixed effect for each level."""
    groups: Sequence[Group]
    offset: Floats | float = 0

    @cached_property
    def _factors(self) -> list[Group]:
        return [Group.of(GroupTerm((name,)), self.places.data) for name in self.factors]

    @cached_property
    def _x(self) -> Floats:
        levels = (indicators(x.codes(self.places.data), x.size).toarray() for x in self._factors)
        return np.hstack([self.covariates.x, *levels])

    @cached_property
    def _design_weights(self) -> Floats:
        return np.asarray(self.sample.unit_weights * ~np.isnan(self.y))

    @cached_property
    def weights(self) -> Floats:
        lasting = (group for group in self.places.groups if len(group.term.columns) == 1)
        codes = [group.codes(self.places.data) for group in lasting if group.levels]
        return weighting.working_weights(self._design_weights, self._x, codes)

    @cached_property
    def _terms(self) -> list[list[Term]]:
        """Each group's, and last the clusters'."""
        units, data = self.link.logit_units, self.places.data
        terms = [x.terms(data, x.prior.scaled(1 / units), units, False) for x in self.groups]
        if (clusters := self.places.clusters) is not None:
            sd = Hyperparameter("sd(cluster)", CLUSTER.scaled(1 / units))
            terms.append([Term.intercepts(clusters, clusters.max() + 1, sd)])
        return terms

    @cached_property
    def model(self) -> Multilevel:
        levels = self._x.shape[1] - len(self.covariates.prior_mean)
        precision = np.eye(levels) * (self.link.logit_units / _FACTOR_SD) ** 2
        return Multilevel(
            likelihood=BinaryRows.of(self.link, self.y, self.weights),
            x=sparse.csr_array(self._x),
            terms=[term for terms in self._terms for term in terms],
            prior_precision=linalg.block_diag(self.covariates.prior_precision, precision),
            prior_mean=np.append(self.covariates.prior_mean, np.zeros(levels)),
            offset=self.offset,
        )

    @cached_property
    def mode(self) -> solver.Conditional:
        return solver.solve(self.model)

    def pulls(self, changes: Callable[[slice], Floats], draws: int) -> Floats:
        """What makes each draw conditional on its own offsets, given their changes by rows."""
        curvature = self.mode.quadratic.weight.diagonal()
        parts = (
            self.model.transposed_times(-curvature[rows, None] * changes(rows).T, rows)
            for rows in blocks(len(self.y), draws)
        )
        return np.asarray(sum(parts))

    def _weighted(self, draws: int, seed: int) -> Floats:
        """What the whole sampling weights add to the coefficients."""
        if np.ptp(self._design_weights[self._design_weights > 0]) == 0:
            return np.zeros((draws, self._x.shape[1]))
        correction = weighting.design_correction(
            self.model,
            self.model.times(self.mode.mean) + self.offset,
            unweighted=BinaryRows.of(self.link, self.y, np.ones(len(self.y))),
            weights=self._design_weights,
            working=self.weights,
            sample=self.sample,
        )
        return correction.draws(draws, seed)

    def effects(
        self, name: str, draws: int, seed: int, pulls: Floats | None = None
    ) -> PlaceEffects:
        """The name keeps its random numbers apart from another variable's."""
        rng = seeds.stream(seed, "place effects", name)
        hyperparameters, latent = solver.posterior_draws(self.mode, draws, rng, pulls)
        coefficients, effects = self.model.split(latent)
        correction = self._weighted(draws, int(rng.integers(2**62)))
        widths = [len(self.covariates.prior_mean), *(factor.size for factor in self._factors)]
        own, *levels, _ = np.split(coefficients + correction, np.cumsum(widths), axis=1)
        none = np.zeros(draws)
        parts = [
            GroupDraws(x, none, values) for x, values in zip(self._factors, levels, strict=True)
        ]
        for group, terms in zip(self.groups, self._terms, strict=False):
            count = sum(len(term.hyperparameters) for term in terms)
            scales, hyperparameters = np.split(hyperparameters, [count], axis=1)
            parts.append(
                GroupDraws(group, scales[:, 0], group.collect(scales, effects[: len(terms)]))
            )
            effects = effects[len(terms) :]
        cluster_sd = none if self.places.clusters is None else hyperparameters[:, 0]
        found = PlaceEffects(
            name=name,
            seed=seed,
            coefficients=own,
            level=correction @ np.average(self._x, axis=0, weights=self.weights),
            parts=parts,
            cluster_sd=cluster_sd,
            attenuation=weighting.attenuation(cluster_sd, self.link, float(np.nanmean(self.y))),
        )
        return found if self.places.terms.with_areas else self._as_upper_levels_vary(found)

    def _as_upper_levels_vary(self, effects: PlaceEffects) -> PlaceEffects:
        """Where no respondent's area is known, areas differ as much as the known places do."""
        kinds = [type(part.group) is AreaGroup and not part.group.waves for part in effects.parts]
        if not any(kinds):
            return effects
        k, levels = kinds.index(True), list(self.places.terms.levels)
        known = self.places.data[[self.places.population.area, *levels]].dropna(subset=levels[-1])
        parts = [replace(part, sd=0 * part.sd) for part in effects.parts]
        spread = replace(effects, parts=parts).shift(known.drop_duplicates()).std(axis=1, ddof=1)
        parts = list(effects.parts)
        parts[k] = replace(parts[k], sd=spread)
        return replace(effects, parts=parts)


def folds_of_places(places: Places, count: int, seed: int) -> np.ndarray:
    """Whole places, dealt out by size. A row of unknown place goes by itself."""
    names = [places.population.area, *places.terms.levels]
    place = max((frames.as_answers(places.data[x]).codes.astype(int) for x in names), key=np.max)
    place[place < 0] = place.max() + 1 + np.arange(np.sum(place < 0))
    sizes = np.bincount(place)
    order = np.lexsort((seeds.stream(seed, "place folds").random(len(sizes)), -sizes))
    return np.asarray((np.argsort(order) % count)[place])
