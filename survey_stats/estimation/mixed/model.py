"""A multilevel regression as arrays: index = x′β + offset + z′Λv, with v standard normal.

Its parameters are the whitened coefficients, the ancillary parameters, and then the entries of the
lower triangle Λ. Those may have any sign, so a variance of zero is an ordinary point.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.designs.units import membership
from survey_stats.estimation.mixed.elimination import EffectsShape, Elimination, Nesting
from survey_stats.estimation.mixed.hierarchy import Hierarchy, holders
from survey_stats.estimation.mixed.level_weights import LevelWeights
from survey_stats.models.family import Family
from survey_stats.models.regression import Prepared

_NEGLIGIBLE_WEIGHT = 1e-12
_MODE_ITERATIONS = 100
_ROUNDING = 1e-5
"""Steps that are shorter, and no longer shrink, are rounding error."""


class Evaluation(NamedTuple):
    """The integrated log likelihood at a point, and what the data say of the effects there."""

    value: float
    scores: Floats
    """Rows by parameters. Only their totals over whole top-level groups have a meaning."""
    information: Floats
    means: Floats
    """Of v."""
    curvature: Floats
    """Each row's, in its index, from which the precision of v follows."""
    mode: "Mode | None" = None
    """If the rule found it exactly, at this very point."""

    @property
    def score(self) -> Floats:
        return np.asarray(self.scores.sum(axis=0))


class Mode(NamedTuple):
    """The most likely v at a point."""

    effects: Floats
    linear: Floats
    """Each row's index."""
    value: float
    """The log of the integrand there."""
    curvature: Floats
    loadings: Floats
    """Λ′z: what each row's index gains from each of its own effects."""
    matrix: sparse.csr_array
    """The loadings, as rows by all effects."""
    factor: Elimination


@dataclass(frozen=True, kw_only=True, eq=False)
class MixedModel:
    family: Family
    x: Floats
    offset: Floats
    hierarchy: Hierarchy
    weights: LevelWeights
    z: Floats
    """Every term's varying columns side by side, whitened."""
    whitening: Floats
    """From the effects of those columns to the effects in their own units."""
    blocks: Sequence[Ints]
    """The sets of those columns whose effects are correlated."""

    @classmethod
    def of(cls, prepared: Prepared, hierarchy: Hierarchy, weights: LevelWeights) -> "MixedModel":
        spec = prepared.spec
        z = np.hstack([group.z(spec.sample.data) for group in hierarchy.groups])
        blocks = [
            columns[block]
            for group, columns in zip(hierarchy.groups, hierarchy.columns, strict=True)
            for block in group.blocks
        ]
        whitening = np.zeros((z.shape[1], z.shape[1]))
        for block in blocks:
            upper = np.linalg.qr(z[:, block] / np.sqrt(len(z)), mode="r")
            whitening[np.ix_(block, block)] = linalg.inv(upper) * spec.family.link.scale
        [x], [offset] = prepared.whitened(), spec.offsets()
        return cls(
            family=spec.family,
            x=x,
            offset=offset,
            hierarchy=hierarchy,
            weights=weights,
            z=z @ whitening,
            whitening=whitening,
            blocks=blocks,
        )

    def without(self, rows: Mask) -> "MixedModel":
        """With no weight to speak of on these rows, which make up whole top-level groups."""
        levels = []
        for codes, own in zip(self.hierarchy.codes, self.weights.levels, strict=True):
            is_out = np.bincount(codes, rows) > 0
            levels.append(np.where(is_out, _NEGLIGIBLE_WEIGHT, 1) * own)
        of_rows = np.where(rows, _NEGLIGIBLE_WEIGHT, 1) * self.weights.rows
        return replace(self, weights=LevelWeights(rows=of_rows, levels=levels))

    # Its parameters.

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The row and the column of each free entry of Λ."""
        pairs = [(a, b) for block in self.blocks for a in block for b in block if b <= a]
        rows, columns = np.array(pairs).T
        return rows, columns

    @property
    def first_entry(self) -> int:
        """Where the entries of Λ start among the parameters."""
        return self.x.shape[1] + len(self.family.ancillary)

    def triangle(self, point: Floats) -> Floats:
        """Λ."""
        found = np.zeros((self.z.shape[1], self.z.shape[1]))
        found[self.entries] = point[self.first_entry :]
        return found

    def fixed_index(self, point: Floats) -> Floats:
        return np.asarray(self.x @ point[: self.x.shape[1]] + self.offset)

    def indices(self, index: Floats, point: Floats) -> list[Floats]:
        """As the family takes them."""
        return [index, *point[self.x.shape[1] : self.first_entry, None]]

    # Its effects.

    @cached_property
    def shapes(self) -> list[EffectsShape]:
        parts = zip(self.weights.levels, self.hierarchy.groups, strict=True)
        return [EffectsShape(len(levels), len(group.varying)) for levels, group in parts]

    @cached_property
    def starts(self) -> Ints:
        """Where each term's effects start, and then their number."""
        return np.cumsum([0, *(shape.levels * shape.width for shape in self.shapes)])

    @cached_property
    def places(self) -> Ints:
        """Those of each row's own effects among them all."""
        parts = zip(self.starts, self.hierarchy.codes, self.shapes, strict=False)
        return np.hstack(
            [start + codes[:, None] * x.width + np.arange(x.width) for start, codes, x in parts]
        )

    @cached_property
    def effect_weights(self) -> Floats:
        parts = zip(self.weights.levels, self.shapes, strict=True)
        return np.concatenate([np.repeat(levels, shape.width) for levels, shape in parts])

    def spread(self, loadings: Floats) -> sparse.csr_array:
        """Each row's entries for its own effects, as rows by all effects."""
        starts = np.arange(0, loadings.size + 1, loadings.shape[1])
        shape = (len(loadings), self.starts[-1])
        return sparse.csr_array((loadings.ravel(), self.places.ravel(), starts), shape)

    def conditional_index(self, point: Floats, effects: Floats) -> list[Floats]:
        """The `indices` given v. A row of unknown group has no effect of that term."""
        loadings = self.z @ self.triangle(point)
        hierarchy = self.hierarchy
        for group, codes, own in zip(
            hierarchy.groups, hierarchy.codes, hierarchy.columns, strict=True
        ):
            loadings[np.ix_(codes >= len(group.levels), own)] = 0
        return self.indices(self.fixed_index(point) + self.spread(loadings) @ effects, point)

    @cached_property
    def _nesting(self) -> Nesting:
        codes, members, above = self.hierarchy.codes, [], []
        held = np.arange(len(self.z))
        for k, own in enumerate(codes):
            holder = holders(held, own)
            members.append(membership(holder, self.shapes[k].levels))
            one_row = holders(own, np.arange(len(own)))
            later = self.places[one_row, self.hierarchy.columns[k][-1] + 1 :]
            above.append(later - self.starts[k + 1])
            held = own
        return Nesting(members, above)

    def factor(self, loadings: Floats, curvature: Floats) -> Elimination:
        scaled = loadings * np.sqrt(self.weights.rows * curvature)[:, None]
        if self.hierarchy.is_nested:
            products = np.empty((*scaled.shape, scaled.shape[1]))
            for a, b in np.ndindex(products.shape[1:]):
                products[:, a, b] = scaled[:, a] * scaled[:, b]
            return Elimination.of_nested(products, self.weights.levels, self.shapes, self._nesting)
        spread = self.spread(scaled)
        precision = spread.T.tocsr() @ spread + sparse.diags_array(self.effect_weights)
        return Elimination.of_crossed(precision, self.shapes)

    def mode(self, point: Floats, start: Floats, tolerance: float) -> Mode | None:
        """By Newton's method. None if the likelihood has no value at this point."""
        family, weights = self.family, self.weights.rows
        fixed, loadings = self.fixed_index(point), self.z @ self.triangle(point)
        matrix = self.spread(loadings)
        by_effect = matrix.T

        def integrand(effects: Floats) -> float:
            rows = family.log_likelihood(family.y, self.indices(fixed + matrix @ effects, point))
            return float(weights @ rows - self.effect_weights @ effects**2 / 2)

        effects, value = start, integrand(start)
        if not (at_zero := integrand(np.zeros_like(start))) <= value:
            effects, value = np.zeros_like(start), at_zero
        longest, factor = np.inf, None
        for _ in range(_MODE_ITERATIONS if np.isfinite(value) else 0):
            index = fixed + matrix @ effects
            found = family.derivatives(family.y, self.indices(index, point))
            curvature = np.broadcast_to(np.asarray(found.curvature[0][0]), index.shape)
            try:
                if factor is None or not family.is_normal:  # A normal's curvature never changes.
                    factor = self.factor(loadings, curvature)
            except np.linalg.LinAlgError:
                return None
            gradient = by_effect @ (weights * found.slopes[0]) - self.effect_weights * effects
            step = factor.solve(gradient)
            longest, before = np.abs(step).max(), longest
            if longest < tolerance or before / 2 < longest < _ROUNDING:
                return Mode(effects, index, value, curvature, loadings, matrix, factor)
            for _ in range(50):
                if (trial := integrand(effects + step)) >= value - 1e-7 * (1 + abs(value)):
                    break
                step /= 2
            effects, value = effects + step, trial
        return None

    def log_determinant(self, factor: Elimination) -> float:
        """Of the precision of v. Each level's part counts as often as its weight says."""
        return float(self.effect_weights @ np.log(factor.pivots / self.effect_weights))

    def mode_slopes(self, point: Floats, mode: Mode) -> Floats:
        """The derivatives of the mode in the parameters, by the implicit function theorem."""
        family, weights = self.family, self.weights.rows
        rows, columns = self.entries

        def slope(point: Floats) -> Floats:
            return family.derivatives(family.y, self.indices(mode.linear, point)).slopes[0]

        steps = 1e-5 * np.eye(len(point))[self.x.shape[1] : self.first_entry]
        in_ancillary = [(slope(point + h) - slope(point - h)) / 2e-5 for h in steps]
        in_entries = self.z[:, rows] * mode.effects[self.places[:, columns]]
        bend = -mode.curvature[:, None]
        of_slopes = np.column_stack([bend * self.x, *in_ancillary, bend * in_entries])
        right = mode.matrix.T @ (weights[:, None] * of_slopes)
        weighted = weights * slope(point)
        for k, (a, b) in enumerate(zip(rows, columns, strict=True), self.first_entry):
            right[:, k] += np.bincount(self.places[:, b], weighted * self.z[:, a], len(right))
        return mode.factor.solve(right)
