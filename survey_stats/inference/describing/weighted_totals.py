"""Means, shares, ratios and counts as functions of weighted totals, with their uncertainty.

Each figure is θ = a't / b't, or just a't, for a vector t of weighted totals. A row adds to only a
few totals, so their covariance is cheap, and θ's follows from its slopes (a − θ b) / b't.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core import limits
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.settings import settings
from survey_stats.core.split_matrix import SplitMatrix
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.estimation.pooling import Pooled
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.inference.describing.variables import DescribedSamples, DescribedVariable
from survey_stats.inference.respondents import linearised

_ROWS_TO_TRY = 5_000
_MANY_TOTALS = 24
"""From here on, a dense table of units by totals is the slower way to their covariance."""


def scores_in_cells(cells: Ints, size: int, amounts: Floats | None = None) -> sparse.csr_array:
    """Rows by totals. Each row puts its amounts, or just 1, in its own cell; none if that is −1."""
    is_in = cells >= 0
    if amounts is None:
        amounts = np.ones((len(cells), 1))
    rows, width = amounts.shape
    starts = np.arange(rows + 1, dtype=np.int32)
    if not is_in.all():
        cells, amounts = cells[is_in], amounts.compress(is_in, axis=0)
        starts[1:] = np.cumsum(is_in)
    columns = np.empty((len(cells), width), dtype=np.int32)
    np.multiply(cells, width, out=columns[:, 0], casting="unsafe")
    for k in range(1, width):
        columns[:, k] = columns[:, 0] + k
    starts *= width
    return sparse.csr_array((amounts.ravel(), columns.ravel(), starts), (rows, size * width))


def _cell_products(scores: sparse.csr_array, weighted: sparse.csr_array) -> sparse.csr_array:
    """Of `scores_in_cells`. A row is in one cell, so they are a block for each cell."""
    counts = np.diff(scores.indptr)
    width, size = int(counts.max(initial=1)), scores.shape[1]
    amounts = weighted.data.reshape(-1, width)
    if len(amounts) < len(counts):
        amounts = np.zeros((len(counts), width))
        amounts[counts > 0] = weighted.data.reshape(-1, width)
    blocks = scores.T @ amounts
    columns = np.add.outer(np.arange(size) // width * width, np.arange(width))
    entries = (blocks.ravel(), columns.ravel(), np.arange(size + 1) * width)
    return sparse.csr_array(entries, (size, size))


def in_each(sets: Floats | sparse.csr_array, pattern: Floats) -> sparse.csr_array:
    """The same combinations of totals within each set of groups: their Kronecker product."""
    held = sparse.csr_array(sets) if isinstance(sets, np.ndarray) else sets
    of_set = np.repeat(np.arange(sets.shape[0]), np.diff(held.indptr))
    figure, total = pattern.nonzero()
    height, width = pattern.shape
    rows = np.add.outer(of_set * height, figure).ravel()
    columns = np.add.outer(held.indices * width, total).ravel()
    entries = np.outer(held.data, pattern[figure, total]).ravel()
    shape = (sets.shape[0] * height, sets.shape[1] * width)
    by_row = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[by_row], np.arange(shape[0] + 1))
    return sparse.csr_array((entries[by_row], columns[by_row], starts), shape)


@dataclass(frozen=True, kw_only=True)
class OfTotals:
    """Some figures. Each matrix but ``scores`` is figures by totals."""

    scores: sparse.csr_array
    """Rows by totals, before weighting. Each variable's are `scores_in_cells`."""
    above: sparse.csr_array
    below: sparse.csr_array | None
    """None if the figures are totals themselves."""
    base: sparse.csr_array
    """What counts the respondents behind each figure."""
    sizes: tuple[int, ...] = ()
    """How many figures each variable has, if there are several."""
    parts: tuple[sparse.csr_array, ...] = ()
    """Each variable's own scores, if there are several."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]

        def diagonal(blocks: list[sparse.csr_array]) -> sparse.csr_array:
            return sparse.csr_array(sparse.block_diag(blocks))

        below = [part.below for part in parts if part.below is not None]
        return cls(
            scores=sparse.csr_array(sparse.hstack([part.scores for part in parts])),
            above=diagonal([part.above for part in parts]),
            below=diagonal(below) if below else None,
            base=diagonal([part.base for part in parts]),
            sizes=tuple(part.base.shape[0] for part in parts),
            parts=tuple(x for part in parts for x in part.parts or [part.scores]),
        )

    def answered(self, totals: Floats) -> Floats:
        """The part of some totals that counts all who answered each figure's variable."""
        sizes = self.sizes or (self.base.shape[0],)
        variable = np.repeat(np.arange(len(sizes)), sizes)
        is_counted = np.zeros((len(sizes), len(totals)), dtype=bool)
        is_counted[np.repeat(variable, np.diff(self.base.indptr)), self.base.indices] = True
        return np.asarray((is_counted @ totals)[variable])

    def products(self, weights: Floats, weighted: sparse.csr_array) -> sparse.csr_array:
        """The scores' weighted cross-products within each variable, which is all a figure needs."""
        if not self.parts:
            return _cell_products(self.scores, weighted)
        blocks = [_cell_products(scores, _weighted(scores, weights)) for scores in self.parts]
        return sparse.csr_array(sparse.block_diag(blocks))

    def under(self, weights: Floats) -> Floats:
        return self.at(weights @ self.scores)

    def at(self, totals: Floats) -> Floats:
        """NaN where there is nothing to divide by."""
        if self.below is None:
            return np.asarray(self.above @ totals)
        below = self.below @ totals
        return np.asarray(self.above @ totals / np.where(below == 0, np.nan, below))

    def slopes(self, estimate: Floats, totals: Floats) -> sparse.csr_array:
        if self.below is None:
            return self.above
        below = self.below @ totals
        inverse = np.divide(1, below, out=np.zeros_like(below), where=below != 0)
        return _weighted(self.above - _weighted(self.below, estimate), inverse)


def of_numbers(
    x: Floats, groups: Ints, sets: Floats | sparse.csr_array, *, per: Floats | None = None
) -> OfTotals:
    """The mean in each set of groups, or the ratio to the total of ``per``."""
    is_unknown = np.isnan(x) if per is None else np.isnan(x) | np.isnan(per)
    cells = np.where(is_unknown, -1, groups) if is_unknown.any() else groups
    amounts = np.ones((len(x), 2 if per is None else 3))  # The last column counts respondents.
    if per is None:
        # Totals of centred numbers keep the digits of a small variance about a large mean.
        # Centred on a median, a constant is exactly zero.
        some = x[np.flatnonzero(cells >= 0)[:_ROWS_TO_TRY]]
        centre = float(np.median(some)) if len(some) else 0.0
        np.subtract(x, centre, out=amounts[:, 0])
        above, below, base = [1, centre], [0, 1], [0, 1]
    else:
        amounts[:, 0], amounts[:, 1] = x, per
        above, below, base = [1, 0, 0], [0, 1, 0], [0, 0, 1]
    return OfTotals(
        scores=scores_in_cells(cells, sets.shape[1], amounts),
        above=in_each(sets, np.array([above], dtype=float)),
        below=in_each(sets, np.array([below], dtype=float)),
        base=in_each(sets, np.array([base], dtype=float)),
    )


def of_answers(
    codes: Ints, groups: Ints, sets: Floats | sparse.csr_array, *, shown: Floats
) -> OfTotals:
    """Each level's share, in each set of groups."""
    size = shown.shape[1]
    cells = groups.astype(np.intp)
    cells *= size
    cells += codes
    cells[(codes < 0) | (groups < 0)] = -1
    base = in_each(sets, np.ones_like(shown))
    scores = scores_in_cells(cells, sets.shape[1] * size)
    return OfTotals(scores=scores, above=in_each(sets, shown), below=base, base=base)


def means_of(
    variable: DescribedVariable,
    people: DescribedSamples,
    groups: Ints,
    sets: Floats | sparse.csr_array,
) -> list[OfTotals]:
    """For each imputation. The figures go by set of groups, and within that by level."""
    own_groups = people.split(groups)
    if variable.numbers is not None:
        each = zip(people.split(variable.numbers), own_groups, strict=True)
        return [of_numbers(x, own, sets) for x, own in each]
    assert variable.codes is not None
    each = zip(people.split(variable.codes), own_groups, strict=True)
    return [of_answers(codes, own, sets, shown=variable.shown) for codes, own in each]


@dataclass(frozen=True, kw_only=True)
class Estimated:
    """Figures with their joint uncertainty. One that has no value is zero there."""

    uncertainty: Asymptotic
    has_value: Mask
    has_error: Mask
    """False for a group within one cluster, whose variance the design cannot show."""
    nobs: Floats
    weight: Floats
    """The sum of the weights of each figure's respondents."""
    effective_size: Floats
    """Kish's."""
    deff: Floats
    deft: Floats
    own_df: Floats | None = None
    """Of each figure, if they differ."""
    each: Sequence[Asymptotic] = ()
    """Each imputation's own, if it is pooled."""

    @classmethod
    def pooled(cls, each: Sequence[Self]) -> Self:
        if len(each) == 1:
            return each[0]
        return cls(
            uncertainty=Pooled.of([one.uncertainty for one in each]),
            each=[one.uncertainty for one in each],
            has_value=np.logical_and.reduce([one.has_value for one in each]),
            has_error=np.logical_and.reduce([one.has_error for one in each]),
            nobs=np.mean([one.nobs for one in each], axis=0),
            weight=np.mean([one.weight for one in each], axis=0),
            effective_size=np.mean([one.effective_size for one in each], axis=0),
            deff=np.mean([one.deff for one in each], axis=0),
            deft=np.mean([one.deft for one in each], axis=0),
        )

    @property
    def is_shown(self) -> Mask:
        return self.has_value & (self.nobs >= settings.min_cell)

    @property
    def df(self) -> Floats:
        """Of each figure; infinite for the normal distribution."""
        uncertainty = self.uncertainty
        df = self.own_df
        if df is None:
            df = uncertainty.degrees_of_freedom(uncertainty.realised)  # type: ignore[assignment]
        return np.full(len(self.nobs), np.inf if df is None else df, dtype=float)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns())

    def columns(self) -> dict[str, np.ndarray]:
        """Without intervals. Figures from too few respondents are blank."""
        uncertainty = self.uncertainty
        of_errors = {"std_error": uncertainty.errors, "deff": self.deff, "deft": self.deft}
        figures = {
            "estimate": uncertainty.centre,
            **{name: np.where(self.has_error, x, np.nan) for name, x in of_errors.items()},
            "df": self.df,
        }
        if isinstance(uncertainty, Pooled):
            fmi = uncertainty.summarise(uncertainty.realised)["fmi"]
            figures["fmi"] = np.where(
                uncertainty.between_share(uncertainty.realised) > 1e-12, fmi, 0
            )
        shown = {name: np.where(self.is_shown, x, np.nan) for name, x in figures.items()}
        return {"nobs": np.round(self.nobs).astype(int)} | shown


def _degrees_of_freedom(sample: Sample) -> int | None:
    """As in Stata's ``mean``, t has one fewer than the units where a model would take z."""
    df = linearisation.design_df(sample)
    if df is None and sample.sampling.method in ("classical", "robust", "cluster"):
        return len(sample.units.stratum) - 1
    return df


def _weighted(scores: sparse.csr_array, weights: Floats) -> sparse.csr_array:
    amounts = np.repeat(weights, np.diff(scores.indptr))
    amounts *= scores.data
    return sparse.csr_array((amounts, scores.indices, scores.indptr), scores.shape)


def _root(
    figures: OfTotals,
    estimate: Floats,
    *,
    weighted: sparse.csr_array,
    slopes: sparse.csr_array,
    scale: Floats,
    sample: Sample,
) -> Floats:
    """Of the figures' covariance. It is found in units of ``scale``, where no digits are lost."""
    units = np.where(scale > 0, scale, 1)
    mixing = _weighted(slopes, 1 / units).T
    count, (rows, width) = len(sample.units.stratum), weighted.shape
    if sample.sampling.replication:
        influence = weighted @ mixing
        found = linearised(estimate / units, influence, sample, lambda w: figures.under(w) / units)
        return np.asarray(found.root * scale[:, None])
    # A ratio's influences add up to zero, so their products lose no digits to their mean.
    if figures.below is not None and sample.sampling.is_linearised and width >= _MANY_TOTALS:
        variance = linearisation.score_variance(
            SplitMatrix(np.empty((rows, 0)), weighted, mixing), sample
        )
    else:
        limits.STORED.check(count * width, "This table", "Ask for fewer figures at once.")
        deviations = linearisation.net(linearisation.unit_deviations(weighted, sample), sample)
        of_figures = mixing.T @ deviations.T
        variance = of_figures @ of_figures.T
    return linearisation.symmetric_root(variance) * scale[:, None]


def _spans_clusters(figures: OfTotals, nobs: Floats, sample: Sample) -> Mask:
    if not sample.sampling.cluster or sample.sampling.replication or figures.below is None:
        return np.ones(figures.base.shape[0], dtype=bool)

    # A figure that has some respondents in the even units and some in the odd has two of them.
    # That settles it for all but small groups.
    is_odd = (np.arange(len(sample.units.stratum)) % 2.0).take(sample.units.of_row)
    in_odd = figures.base @ (figures.scores.T @ is_odd)
    spans: Mask = (in_odd > 0) & (in_odd < nobs)
    if spans.all():
        return spans
    in_unit = scores_in_cells(sample.units.of_row, len(sample.units.stratum))
    respondents = figures.base @ (figures.scores.T @ in_unit)
    return np.asarray((respondents > 0).sum(axis=1) > 1)


class _SimpleSample(NamedTuple):
    """A simple random sample of the whole population, as in Stata's design effects."""

    variance: Floats
    """Of each figure, with replacement; NaN if the figure could not vary."""
    fraction: Floats


class _Sums(NamedTuple):
    """Of the scores, over the rows."""

    plain: Floats
    weighted: Floats
    products: sparse.csr_array
    """Their weighted cross-products."""


def _simple_sample(
    figures: OfTotals,
    slopes: sparse.csr_array,
    sums: _Sums,
    *,
    weights: Floats,
    whole_weights: Floats,
) -> _SimpleSample:
    """It has those outside a group or the subpopulation, but not those who did not answer."""
    totals, products = sums.weighted, sums.products
    respondents, weight = figures.answered(np.column_stack([sums.plain, totals])).T
    drawn = len(whole_weights) - len(weights) + respondents
    population = whole_weights.sum() - weights.sum() + weight
    population[drawn < 2] = np.nan
    spread = ((slopes @ products) * slopes).sum(axis=1) - (slopes @ totals) ** 2 / population
    varies = spread > 1e-13 * (abs(slopes) @ np.sqrt(products.diagonal())) ** 2
    variance = np.where(varies, spread, np.nan) * population / (drawn - 1)
    return _SimpleSample(variance, fraction=drawn / population)


def estimated_in(figures: OfTotals, sample: Sample, whole_weights: Floats) -> Estimated:
    weights, scores = sample.weights, figures.scores
    limits.DESCRIBED.check(scores.shape[1], "This table", "Ask for fewer variables or groups.")
    weighted, by_total = _weighted(scores, weights), scores.T
    totals = by_total @ weights
    sums = _Sums(by_total @ np.ones(len(weights)), totals, figures.products(weights, weighted))
    estimate = figures.at(totals)
    has_value = np.isfinite(estimate)
    estimate = np.where(has_value, estimate, 0)
    slopes = figures.slopes(estimate, totals)

    scale = np.sqrt(slopes.power(2) @ sums.products.diagonal())
    root = _root(figures, estimate, weighted=weighted, slopes=slopes, scale=scale, sample=sample)
    simple = _simple_sample(figures, slopes, sums, weights=weights, whole_weights=whole_weights)
    deft = np.sqrt(np.sum(root**2, axis=1) / simple.variance)
    deff = deft**2
    if sample.units.fraction is not None:
        deff /= np.where(simple.fraction < 1, 1 - simple.fraction, np.nan)
    if figures.below is not None:
        root[np.isnan(simple.variance)] = 0  # All that is there is rounding.

    nobs, weight = figures.base @ sums.plain, figures.base @ totals
    squares = figures.base @ (by_total @ weights**2)
    found = Estimated(
        uncertainty=Asymptotic(estimate, root, _degrees_of_freedom(sample)),
        has_value=has_value,
        has_error=_spans_clusters(figures, nobs, sample),
        nobs=nobs,
        weight=weight,
        effective_size=weight**2 / np.where(squares > 0, squares, 1),
        deff=deff,
        deft=deft,
    )
    is_textbook = sample.sampling.is_classical and figures.below is not None
    return _with_own_sizes(found, len(weights)) if is_textbook else found


def _with_own_sizes(found: Estimated, rows: int) -> Estimated:
    """Without a design, a group's error is its own s / √n, with t on n − 1."""
    df = np.maximum(found.nobs - 1, 1)
    factor = np.sqrt(found.nobs / df * (rows - 1) / rows)
    uncertainty = replace(found.uncertainty, root=found.uncertainty.root * factor[:, None])
    return replace(found, uncertainty=uncertainty, own_df=df)


def estimated(each: Sequence[OfTotals], people: DescribedSamples) -> Estimated:
    """From each imputation's figures."""
    pairs = zip(each, people.samples, strict=True)
    return Estimated.pooled([estimated_in(own, x, people.whole_weights) for own, x in pairs])
