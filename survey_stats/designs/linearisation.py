"""The variance of any scores under any design: by linearisation as in Stata, or by replicates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse, special

from survey_stats.core import limits
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError, listing
from survey_stats.core.split_matrix import Matrix, SplitMatrix, weighted_gram
from survey_stats.designs.sample import ENOUGH_CLUSTERS, Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.units import Units

_FEWEST_CLUSTERS = 4

Scores: TypeAlias = Matrix | sparse.csr_array
"""Rows by estimates."""


@dataclass(frozen=True)
class Test:
    """A chi-squared test, or an F test where there are denominator degrees of freedom."""

    name: str
    statistic: float
    df: float
    df_denominator: float | None = None

    @property
    def p_value(self) -> float:
        if self.df_denominator is None:
            return float(special.chdtrc(self.df, self.statistic))
        return float(special.fdtrc(self.df, self.df_denominator, self.statistic))

    def __str__(self) -> str:
        df = f"{round(self.df, 2):g}"
        shape = f"chi2({df})"
        if self.df_denominator is not None:
            decimals = 2 if "." in df else 1
            shape = f"F({df}, {round(self.df_denominator, decimals):.12g})"
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return f"{self.name} {shape} = {self.statistic:,.2f}, {p}"


@dataclass(frozen=True)
class BoundaryTest(Test):
    """A likelihood-ratio test whose null puts a variance at zero, the end of its range.

    The statistic is then an even mixture of χ² on ``df`` and on one fewer (Stram and Lee 1994).
    With several variances at zero, that is cautious.
    """

    @property
    def p_value(self) -> float:
        fewer = (
            special.chdtrc(self.df - 1, self.statistic) if self.df > 1 else self.statistic < 1e-6
        )
        return float(super().p_value + fewer) / 2

    def __str__(self) -> str:
        return super().__str__().replace("chi2", "chibar2")


def design_df(sample: Sample) -> int | None:
    """The degrees of freedom of t; None where inference is normal."""
    sampling = sample.sampling
    if sampling.replication:
        return sampling.replication.df
    if sampling.method in ("survey", "jackknife") or sampling.is_two_way:
        return independent_deviations(sample)
    return None


def independent_deviations(sample: Sample) -> int:
    """How many a variance rests on: units minus strata."""
    if replication := sample.sampling.replication:
        return replication.df or len(replication.columns) - 1
    return int(min(sample.units.cluster_counts) - np.count_nonzero(sample.units.counts))


def _lonely(units: Units) -> Mask:
    """Strata of one unit, unless it was the only one to draw."""
    is_single = units.counts == 1
    return np.asarray(is_single if units.fraction is None else is_single & (units.fraction < 1))


def check_units(sample: Sample) -> None:
    """Refuse a design from which no variance can be estimated."""
    if sample.sampling.replication:
        return
    sampling, units = sample.sampling, sample.units
    if units.counts.max() == 1 or min(units.cluster_counts) == 1:
        where = "each stratum" if sampling.strata else "the rows used"
        raise DataError(
            f"There is one cluster in {where}, so no variance can be estimated. "
            f"Check cluster={sampling.cluster!r} and strata={sampling.strata!r}."
        )
    if sampling.method == "jackknife":
        count, name = min(zip(units.cluster_counts, sampling.clusters, strict=True))
        limits.REFITS.check(count, "The jackknife", 'Use vce="cluster".')
        if count < _FEWEST_CLUSTERS:
            raise DataError(
                f"{name!r} has only {count} clusters in the rows used, too "
                "few to estimate a variance from. Do its PSU numbers start again in each stratum? "
                "Then give strata= too. Otherwise take it out of cluster=, and make it a factor."
            )
    lonely = [units.stratum_names[h] for h in np.flatnonzero(_lonely(units))]
    if lonely and sampling.lonely_rule is None:
        raise DataError(
            f"In the rows used, these strata of {sampling.strata!r} have one PSU, so their "
            f"variance is unknown: {listing(lonely)}. Merge each with a similar stratum, or choose "
            "lonely_psu='centered' (cautious), 'scaled' or 'certainty'. If you filtered the rows, "
            "use subpop= instead."
        )


def one_way_samples(sample: Sample) -> list[Sample]:
    """Under two-way clusters: the sample as clustered each way, and by their intersections."""
    samples = []
    for way, units in enumerate(sample.units.ways()):
        is_few = way < 2 and len(units.stratum) < ENOUGH_CLUSTERS
        is_asked = way < 2 and sample.sampling.vce == "jackknife"
        is_jackknifed = sample.sampling.method == "jackknife" and (is_few or is_asked)
        vce = "jackknife" if is_jackknifed else "cluster"
        sampling = Sampling(cluster=sample.sampling.clusters[way % 2], vce=vce)
        samples.append(replace(sample, sampling=sampling, known_units=units))
    return samples


def _stratum_factors(sample: Sample) -> Floats:
    """(1 − f_h) n_h / (n_h − 1) for each stratum h; under the jackknife, (G − 1) / G.

    One stratum gives G / (G − 1), and one row per unit gives N / (N − 1).
    """
    units = sample.units
    counts = units.counts
    factor = counts / np.maximum(counts - 1, 1)
    if sample.sampling.method == "jackknife":
        factor = 1 / factor
    if units.fraction is not None:
        factor *= 1 - units.fraction
    if sample.sampling.lonely_rule == "scaled":
        factor *= np.count_nonzero(counts) / np.count_nonzero(counts * ~_lonely(units))
    return factor


def _stratum_sums(totals: Matrix, units: Units) -> Floats:
    members = units.stratum_members
    if isinstance(totals, SplitMatrix):
        return np.asarray(totals.combined(members))
    return np.asarray(members @ totals)


def _stratum_centres(sums: Floats, sample: Sample) -> Floats:
    """What each stratum's units deviate from, given the sums of their totals."""
    counts = sample.units.counts
    centres = sums / np.maximum(counts, 1)[:, None]
    if sample.sampling.lonely_rule == "centered":
        centres[_lonely(sample.units)] = sums.sum(axis=0) / counts.sum()
    return centres


def deviations_of_totals(totals: Floats, sample: Sample) -> Floats:
    """√factor_h (t_hi − mean_h), in place, for the total score t of unit i in stratum h.

    Under the jackknife, t is first divided by the share of the weights that lies outside the
    cluster. For a mean, that is exactly the jackknife.
    """
    units = sample.units
    if sample.sampling.method == "jackknife":
        totals /= 1 - units.totals(sample.weights[:, None]) / sample.weights.sum()
    centres = _stratum_centres(_stratum_sums(totals, units), sample)
    totals -= centres if len(centres) == 1 else centres[units.stratum]
    totals *= np.sqrt(_stratum_factors(sample))[units.stratum, None]
    return totals


def _stratified_deviations(scores: Scores, sample: Sample) -> Floats:
    totals = sample.units.totals(scores)
    if raking := sample.units.raking:
        totals -= raking.fitted_totals(scores)
    return deviations_of_totals(totals, sample)


def _variance_by_index(scores: SplitMatrix, sample: Sample) -> Floats:
    """The cross-product of the `_stratified_deviations`, multiplied out so that none is formed.

    With s_h the sum of a stratum's totals t and c_h their centre, it is the sum over strata of
    factor_h (Σ t t′ − s_h c_h′ − c_h s_h′ + n_h c_h c_h′).
    """
    units, factors = sample.units, _stratum_factors(sample)
    totals = scores.combined(units.members)
    if raking := units.raking:
        indexed = sparse.hstack([totals.indexed, raking.of_units], format="csr")
        mixing = np.vstack([totals.mixing @ np.eye(totals.shape[1]), -raking.coefficients(scores)])
        totals = SplitMatrix(totals.dense, indexed, mixing)
    sums = _stratum_sums(totals, units)
    centres = _stratum_centres(sums, sample)
    half = (factors[:, None] * centres).T @ (sums - units.counts[:, None] * centres / 2)
    return weighted_gram(totals, factors[units.stratum]) - half - half.T


def linear_changes(scores: Scores, sample: Sample) -> Floats:
    """How far each replicate moves the scores' total."""
    assert sample.replicate_factors is not None
    return np.asarray(sample.replicate_factors @ scores - scores.sum(axis=0))


def unit_deviations(scores: Scores, sample: Sample) -> Floats:
    """Each unit's or replicate's part in the error of the scores' total. It is linear in them.

    Those of several totals can be set side by side. `net` then gives a root of their covariance.
    """
    if replication := sample.sampling.replication:
        return replication.deviations(linear_changes(scores, sample))
    if sample.sampling.is_two_way:
        return np.vstack([_stratified_deviations(scores, x) for x in one_way_samples(sample)])
    return _stratified_deviations(scores, sample)


def net(deviations: Floats, sample: Sample) -> Floats:
    """Rows whose cross-product is the covariance. Only two-way clusters need any work.

    Theirs is V₁ + V₂ − V₁₂ (Cameron, Gelbach and Miller 2011). The truth is at least the mean of
    V₁ and V₂. That is the floor in every direction if clusters are few, or V is not a covariance.
    """
    if not sample.sampling.is_two_way:
        return deviations
    added, subtracted = np.split(np.nan_to_num(deviations), [sum(sample.units.cluster_counts)])
    scale = np.linalg.norm(added, axis=0).clip(1e-150)
    _, sizes, axes = np.linalg.svd(added / scale, full_matrices=False)
    sizes, axes = sizes[sizes > 1e-7], axes[sizes > 1e-7]
    standard = subtracted / scale @ axes.T / sizes
    left, directions = np.linalg.eigh(np.eye(len(sizes)) - standard.T @ standard)
    if sample.sampling.method == "jackknife" or left.min(initial=1) < 1e-6:
        left = left.clip(0.5)
    return np.asarray((directions * np.sqrt(left)).T * sizes @ axes * scale)


def variance_root(
    estimate: Floats,
    influence: Floats,
    sample: Sample,
    under: Callable[[Floats], Floats] | None = None,
) -> Floats:
    """Rows whose cross-product is the covariance of estimates that have these influences.

    ``under`` gives the estimates under other weights. Replicate weights then compute them again,
    except where it gives NaN, as for a group that a replicate leaves empty.
    """
    replication, factors = sample.sampling.replication, sample.replicate_factors
    if under is None or replication is None or factors is None:
        return net(unit_deviations(influence, sample), sample)
    changes = np.array([under(sample.weights * own) for own in factors]) - estimate
    if not (is_known := np.isfinite(changes)).all():
        changes = np.where(is_known, changes, linear_changes(influence, sample))
    return replication.deviations(changes)


def score_variance(scores: Matrix, sample: Sample) -> Floats:
    """The design's covariance of the scores' total."""
    has_many_units = len(sample.units.stratum) > 2 * scores.shape[1]
    if isinstance(scores, SplitMatrix) and sample.sampling.is_linearised and has_many_units:
        return _variance_by_index(scores, sample)
    deviations = net(unit_deviations(scores, sample), sample)
    return deviations.T @ deviations


def symmetric_root(variance: Floats) -> Floats:
    eigenvalues, axes = np.linalg.eigh(variance)
    half = axes * eigenvalues.clip(0) ** 0.25
    return np.asarray(half @ half.T)


def square_root(variance: Floats, naive: Floats, whiten: Floats, names: Sequence[str]) -> Floats:
    """A root of the covariance in the coefficients' own units, given both in whitened units."""
    root = whiten @ symmetric_root(variance)
    vanished = np.sum(root**2, axis=1) < 1e-12 * np.sum(whiten @ naive * whiten, axis=1)
    if vanished.any():
        raise DataError(
            f"The sandwich gives {listing(np.array(names)[vanished])} a standard error of zero, "
            "because each rests on single clusters, or on a margin that was raked to. Take out "
            "terms that name the clusters, or cluster at a finer level."
        )
    return np.asarray(root)


def _kind_of_errors(sample: Sample) -> str:
    sampling = sample.sampling
    if sampling.replication:
        text = sampling.replication.description
        return f"{text}, each of them raked" if sampling.raking else text
    units = sample.units
    names = " and ".join(sample.provenance.label(name) for name in sampling.clusters)
    facts = [" and ".join(f"{count:,}" for count in units.cluster_counts) + " clusters"]
    if sampling.method == "survey":
        strata = np.count_nonzero(units.counts)
        facts = [f"{strata:,} strata"] if strata > 1 else []
        facts.append(f"{len(units.stratum):,} PSUs")
    if units.fraction is not None:
        facts.append("finite-population correction")
    if (df := design_df(sample)) is not None:
        facts.append(f"t on {df:,} df")
    text = {
        "classical": "classical (observed information)",
        "robust": "robust (sandwich)",
        "cluster": f"clustered by {names} ({', '.join(facts)})",
        "jackknife": f"jackknife over {names} ({', '.join(facts)})",
        "survey": f"survey design ({', '.join(facts)})",
    }[sampling.method]
    return f"{text}, allowing for the raking" if units.raking else text


def describe_errors(sample: Sample, derived: bool = False, df: int | None = None) -> str:
    """A table's note. ``derived`` figures, such as effects, get their errors from coefficients'."""
    sampling = sample.sampling
    text = _kind_of_errors(sample)
    if df is not None and design_df(sample) is None:
        text += f", with t on {df:,} df"
    if not sampling.replication and (lonely := np.count_nonzero(_lonely(sample.units))):
        strata = "stratum" if lonely == 1 else "strata"
        text += f"; {lonely} {strata} with one PSU treated as {sampling.lonely_rule}"
    if derived:
        text += ", by the delta method"
    if sampling.method == "jackknife" and sampling.vce != "jackknife":
        text += '. Stata\'s sandwich, vce="cluster", is too small with so few clusters'
    return f"Standard errors: {text}."


def wald_test(
    estimates: Floats, covariance: Floats, sample: Sample, df: int | None = None
) -> Test | None:
    """The joint test that the estimates are zero; None if there are too few units for it.

    Under a survey design with d degrees of freedom, F = (d − k + 1) W / (d k) on (k, d − k + 1).
    Outside one it is χ² or, for estimates whose t tests have ``df``, F = W / k on (k, df).
    """
    k = len(estimates)
    if not 0 < k <= independent_deviations(sample):
        return None
    scale = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(scale, scale)
    if np.linalg.cond(correlation) > 1e14:
        return None
    wald = float(estimates / scale @ np.linalg.solve(correlation, estimates / scale))
    if (d := design_df(sample)) is None:
        return Test("Wald", wald, k) if df is None else Test("Wald", wald / k, k, df)
    return Test("Wald", wald * (d - k + 1) / (d * k), k, d - k + 1)
