"""From the maximum of a multilevel likelihood to the estimates and covariance that a fit holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import ConvergenceError
from survey_stats.designs import linearisation
from survey_stats.designs.sample import ENOUGH_CLUSTERS, Sample
from survey_stats.estimation import jackknife
from survey_stats.estimation.mixed.hierarchy import holders
from survey_stats.estimation.mixed.joint import JointNormal, in_own_units
from survey_stats.estimation.mixed.laplace import Laplace
from survey_stats.estimation.mixed.model import MixedModel
from survey_stats.estimation.mixed.search import MixedMaximum
from survey_stats.estimation.mixed.variances import Deviations
from survey_stats.formula.model_matrix import INTERCEPT
from survey_stats.models.regression import Regression


@dataclass(frozen=True, kw_only=True)
class MixedEstimates:
    """All that a saved fit holds."""

    centre: Floats
    root: Floats
    df: int | None
    triangle: Floats
    curvature: Floats
    modes: Floats
    """The parameters, with the effects at their modes and not their means."""
    reach: Floats
    unit_axes: Floats
    """Each cluster's pull on the estimate along the root's axes; no rows without clusters."""
    llf: float
    llf_without_groups: float
    aic: float
    nodes: int
    is_settled: bool


@dataclass(frozen=True)
class ParameterOrder:
    """Where a model's variances and effects stand among its specification's parameters."""

    spec: Regression
    model: MixedModel

    def _of(self, names: list[str]) -> Ints:
        listed = enumerate(self.spec.listed_parameters)
        places = {x.name: k for k, x in listed if x.kind != "effect"}
        return np.array([places[name] for name in names], np.intp)

    @cached_property
    def fixed(self) -> Ints:
        return np.flatnonzero(self.spec.of_kind("coefficient", "ancillary", "dispersion"))

    @cached_property
    def sd(self) -> Ints:
        groups = self.model.hierarchy.groups
        return self._of([group.sd_of(name) for group in groups for name in group.varying])

    @cached_property
    def correlations(self) -> Ints:
        return self._of(
            [x for group in self.model.hierarchy.groups for x in group.correlation_names]
        )

    @cached_property
    def pairs(self) -> Ints:
        """The two columns of Λ behind each correlation."""
        hierarchy = self.model.hierarchy
        parts = zip(hierarchy.groups, hierarchy.columns, strict=True)
        pairs = [own[list(pair)] for group, own in parts for pair in group.pairs]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    @cached_property
    def levels(self) -> Ints:
        """How many each column of Λ has."""
        return np.array([len(x.levels) for x in self.model.hierarchy.groups for _ in x.varying])

    @cached_property
    def effects(self) -> Ints:
        [equation] = self.spec.equations
        split = equation.split(np.arange(equation.size, dtype=float)).effects
        own = dict(zip(equation.groups, split, strict=True))
        parts = [own[x][: len(x.levels) * len(x.varying)] for x in self.model.hierarchy.groups]
        return np.concatenate(parts).astype(np.intp)

    def parameters(self, point: Floats, effects: Floats, whiten: Floats) -> Floats:
        """In their own units and order, from the model's point and its v."""
        model = self.model
        triangle = model.triangle(point)
        root = model.whitening @ triangle
        sd = np.linalg.norm(root, axis=1)
        directions = root / np.where(sd > 0, sd, 1)[:, None]
        found = np.empty(len(self.spec.listed_parameters))
        found[self.fixed] = whiten @ point[: model.first_entry]
        found[self.sd] = sd
        found[self.correlations] = (directions @ directions.T)[tuple(self.pairs)].clip(-1, 1)
        found[self.effects] = in_own_units(model, triangle, effects[:, None])[:, 0]
        return found

    def _coefficients_of_groups(self, x: Floats) -> Floats:
        """For intercepts, the columns that are constant within groups; for slopes, their mean."""
        hierarchy = self.model.hierarchy
        found = []
        for group, codes in zip(hierarchy.groups, hierarchy.codes, strict=True):
            one_of_each = holders(codes, np.arange(len(codes)))
            alike = one_of_each[codes]
            constant = sum(np.array_equal(column, column[alike]) for column in x.T)
            constant += self.spec.family.has_cutpoints
            found += [constant if name == INTERCEPT else 1 for name in group.varying]
        return np.array(found, dtype=float)

    def joint(self, estimates: MixedEstimates, x: Floats) -> JointNormal:
        """``x`` is the model matrix, in its own units."""
        return JointNormal(
            estimates.centre,
            estimates.root,
            estimates.df,
            model=self.model,
            triangle=estimates.triangle,
            curvature=estimates.curvature,
            deviations=Deviations(
                places=self.sd,
                estimates=estimates.centre[self.sd],
                errors=np.linalg.norm(estimates.root[self.sd], axis=1),
                reach=estimates.reach,
                groups=self.levels.astype(float),
                coefficients=self._coefficients_of_groups(x),
            ),
            effects=self.effects,
            sd_of_effect=np.repeat(np.arange(len(self.sd)), self.levels),
            correlations=self.correlations.tolist(),
        )


def _reach(model: MixedModel, point: Floats, column: int) -> float:
    """The sd of a column's effects at which a likelihood-ratio test rejects it, the rest fixed."""
    rule, (rows, columns) = Laplace(model), model.entries
    [block] = [x for x in model.blocks if column in x]
    # The effects lie along the direction in which this column varies with no regard to the others.
    direction = model.whitening[column] / np.linalg.norm(model.whitening[column])
    step = np.append(np.zeros(model.first_entry), direction[rows] * (columns == block[0]))
    floor = rule.value(point) - special.chdtri(1, 0.05) / 2

    def excess(size: float) -> float:
        return max(rule.value(point + size * step) - floor, -1e6)

    size = 0.25
    while excess(size) > 0 and size < 100:
        size *= 2
    if size < 100:
        size = optimize.brentq(excess, 0, size, rtol=1e-3)
    return float(size * np.linalg.norm(model.whitening[column]))


def _degrees_of_freedom(model: MixedModel, units: Sample | None) -> int | None:
    if units and (df := linearisation.design_df(units)) is not None:
        return df
    hierarchy = model.hierarchy
    counts = [len(hierarchy.groups[k].levels) for k in hierarchy.outermost]
    fewest = len(units.units.stratum) if units else min(counts)
    return fewest - 1 if fewest < ENOUGH_CLUSTERS else None


def _slopes(function: Callable[[Floats], Floats], count: int) -> Floats:
    steps = 1e-6 * np.eye(count)
    return np.column_stack([(function(h) - function(-h)) / 2e-6 for h in steps])


def _naive_covariance(information: Floats) -> Floats:
    scale = np.sqrt(np.abs(np.diag(information)))
    if np.linalg.eigvalsh(information / np.outer(scale, scale))[0] < 1e-7:
        raise ConvergenceError(
            "These rows cannot tell the model's variances apart: the groups are too few or too "
            "small for this many varying terms. Simplify the group terms, as with (x || group), "
            "or use the Bayesian fit (ss.bayes)."
        )
    return np.linalg.inv(information)


def estimate(
    spec: Regression,
    maximum: MixedMaximum,
    *,
    units: Sample | None,
    whiten: Floats,
    typical: Floats,
    llf_without_groups: float,
) -> MixedEstimates:
    """``units`` is for a sandwich. ``typical`` has the point at which no predictor matters."""
    model, at, free = maximum.model, maximum.at, maximum.is_free
    places, first = ParameterOrder(spec, model), model.first_entry
    point = np.where(free, maximum.point, 0)
    information = at.information[np.ix_(free, free)]
    variance = naive = _naive_covariance(information)
    deviations: Floats = np.empty((0, len(naive)))
    if units:
        influence: Floats = at.scores[:, free] @ naive
        if units.sampling.method == "jackknife":
            typical = np.append(typical, point[first:])
            influence = jackknife.influence(
                lambda weights: maximum.without(weights == 0, typical),
                point[free],
                influence,
                units,
            )
        deviations = linearisation.unit_deviations(influence, units)
        variance = deviations.T @ deviations
        # This refuses a sandwich that gives some coefficient no variance.
        names = spec.parameters.index[places.fixed]
        linearisation.square_root(variance[:first, :first], naive[:first, :first], whiten, names)
    axes = linearisation.symmetric_root(variance)

    mode = at.mode if at.mode and free.all() else Laplace(model, at.means).mode(point)
    assert mode is not None
    directions = np.eye(len(point))[:, free]
    moves = model.mode_slopes(point, mode)[:, free]

    def with_entries_moved(h: Floats) -> Floats:
        moved = point + directions[:, first:] @ h
        return places.parameters(moved, mode.effects + moves[:, first:] @ h, whiten)

    slopes = np.zeros((len(spec.listed_parameters), len(naive)))
    slopes[places.effects, :first] = in_own_units(model, model.triangle(point), moves[:, :first])
    if len(naive) > first:
        slopes[:, first:] = _slopes(with_entries_moved, len(naive) - first)
    slopes[places.fixed] = whiten @ directions[:first]
    centre = places.parameters(point, at.means, whiten)

    penalty = float(np.sum(~spec.of_kind("dispersion", "effect")))
    sampling = spec.sample.sampling
    if sampling.weights or sampling.cluster:
        fixed = spec.parameters.iloc[places.fixed]
        is_constant = (fixed["term"] == INTERCEPT) | (fixed["kind"] == "ancillary")
        counted = np.append(~is_constant, np.ones(len(naive) - first, dtype=bool))
        block = np.ix_(counted, counted)
        penalty = float(np.trace(np.linalg.solve(naive[block], variance[block])) + np.sum(~free))
    with np.errstate(all="ignore"):
        reach = [0.0 if sd else _reach(model, point, k) for k, sd in enumerate(centre[places.sd])]
    is_by_cluster = sampling.cluster and not sampling.replication
    mean_weight = float(spec.sample.weights.mean())
    return MixedEstimates(
        centre=centre,
        root=slopes @ axes,
        df=_degrees_of_freedom(model, units),
        triangle=model.triangle(point),
        curvature=np.array(at.curvature),
        modes=places.parameters(point, mode.effects, whiten),
        reach=np.array(reach),
        unit_axes=deviations @ np.linalg.pinv(axes) if is_by_cluster else deviations[:0],
        llf=at.value * mean_weight,
        llf_without_groups=llf_without_groups * mean_weight,
        aic=-2 * at.value + 2 * penalty,
        nodes=maximum.nodes,
        is_settled=maximum.is_settled,
    )
