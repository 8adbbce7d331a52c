"""The units that were sampled independently, and their strata."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, answer_text
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import DataError, listing
from survey_stats.core.split_matrix import Matrix, SplitMatrix
from survey_stats.designs.calibrated import RakingRegression
from survey_stats.designs.sampling import Sampling

_FEW_UNITS = 4096
"""Where a table of units starts. One sized for all the rows would not stay in the cache."""


def membership(group: Ints, count: int) -> sparse.csc_array:
    """Groups by members, given each member's group. A product with it sums within the groups."""
    members = len(group)
    return sparse.csc_array((np.ones(members), group, np.arange(members + 1)), (count, members))


@dataclass(frozen=True)
class Units:
    """The primary sampling units, including those that a subpopulation leaves empty."""

    of_row: Ints
    stratum: Ints
    """The stratum of each unit."""
    stratum_names: tuple[str, ...]
    fraction: Floats | None = None
    """The share of each stratum's units that was drawn, for a finite-population correction."""
    crossed: Ints | None = None
    """Each row's cluster in a second, crossed way."""
    raking: RakingRegression | None = None

    @classmethod
    def unstratified(cls, of_row: Ints) -> Self:
        return cls(of_row, np.zeros(of_row.max() + 1, dtype=np.intp), ("all",))

    @cached_property
    def counts(self) -> Floats:
        """Of the units in each stratum."""
        return np.bincount(self.stratum).astype(float)

    @property
    def cluster_counts(self) -> list[int]:
        """In each way of clustering."""
        second = [] if self.crossed is None else [int(self.crossed.max()) + 1]
        return [len(self.stratum), *second]

    @property
    def members(self) -> sparse.csc_array:
        """Units by rows."""
        return membership(self.of_row, len(self.stratum))

    @cached_property
    def stratum_members(self) -> sparse.csc_array:
        """Strata by units."""
        return membership(self.stratum, len(self.counts))

    def totals(self, scores: Matrix | sparse.csr_array) -> Floats:
        """Each unit's, of these rows by columns."""
        if isinstance(scores, np.ndarray) and scores.shape[1] == 1:
            return np.bincount(self.of_row, scores[:, 0], len(self.stratum))[:, None].astype(float)
        if isinstance(scores, np.ndarray):
            return np.asarray(self.members @ scores)
        if isinstance(scores, SplitMatrix):
            return np.asarray(scores.combined(self.members))
        count, width = len(self.stratum), scores.shape[1]
        scores = scores.tocsr()
        places = np.repeat(self.of_row, np.diff(scores.indptr))
        places *= width
        places += scores.indices
        totals = np.bincount(places, scores.data, count * width)
        return totals.reshape(count, width).astype(float, copy=False)

    def ways(self) -> list["Units"]:
        """Of two crossed ways: each alone, and then their intersections."""
        assert self.crossed is not None
        both = pd.factorize(self.of_row * self.cluster_counts[1] + self.crossed)[0]
        return [Units.unstratified(codes) for codes in (self.of_row, self.crossed, both)]

    def reordered(self, rows: Ints) -> Self:
        """The same units, for the rows in this order."""
        return replace(
            self,
            of_row=self.of_row[rows],
            crossed=None if self.crossed is None else self.crossed[rows],
            raking=self.raking and self.raking.reordered(rows),
        )


def read_weights(data: pd.DataFrame, name: str | None) -> Floats:
    """NaN where they are missing, and ones if there is no such column."""
    if not name:
        return np.ones(len(data))
    values = frames.column(data, name)
    if not frames.is_numeric(values):
        levels = frames.as_answers(values).categories
        shown = listing([x for x in levels if not NUMBER.fullmatch(x)] or levels, 3)
        raise DataError(
            f"The weights in {name!r} must be numbers, but include {shown}. Give missing=."
        )
    weights = frames.as_floats(values)
    if (bad := (weights < 0) | np.isinf(weights)).any():
        raise DataError(
            f"The weights in {name!r} are negative or infinite in {bad.sum():,} rows, such as "
            f"{weights[bad][0]:g}. If that is a code for no weight, declare it missing."
        )
    return weights


def _identifiers(column: pd.Series) -> pd.Categorical:
    answers = frames.as_answers(column)
    if frames.is_numeric(column):
        return answers
    typed = {answer_text(value) for value in column[answers.codes >= 0].unique()}
    if merged := [text for text in typed - set(answers.categories) if text.lower() != text.upper()]:
        raise DataError(
            f"Some values of {column.name!r} differ only in letter case, such as "
            f"{listing(sorted(merged), 3)}. "
            "Spell them alike if they are one unit, or number them if they are not."
        )
    return answers


def _cluster_codes(column: pd.Series) -> Ints:
    """Clusters are never named, so numbers need not become text."""
    if column.dtype == np.int64:
        return frames.ranked_integers(column.to_numpy())[0]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pd.factorize(column.to_numpy(), size_hint=_FEW_UNITS)[0]
    return _identifiers(column).codes.astype(np.intp)


def _strata(column: pd.Series) -> tuple[Ints, tuple[str, ...]]:
    """Each row's stratum, and their names."""
    if column.dtype == np.int64:
        codes, numbers = frames.ranked_integers(column.to_numpy())
        return codes, tuple(map(str, numbers.tolist()))
    answers = _identifiers(column)
    return answers.codes.astype(np.intp), tuple(answers.categories)


def _fractions(column: pd.Series, units: Units) -> Floats:
    """As in Stata, a value up to one is a sampling rate, and a larger one a number of units."""
    name, counts = column.name, units.counts
    if not frames.is_numeric(column) or not np.all((given := frames.as_floats(column)) >= 0):
        raise DataError(f"fpc={name!r} must hold numbers of units, or sampling rates from 0 to 1.")
    stratum = units.stratum[units.of_row]
    values = np.zeros(len(counts))
    values[stratum] = given

    def named(strata: Ints) -> str:
        names = listing(units.stratum_names[h] for h in np.unique(strata))
        return f"these strata: {names}" if len(units.stratum_names) > 1 else "the sample"

    if len(varying := stratum[values[stratum] != given]):
        raise DataError(
            f"fpc={name!r} must be one number in a stratum, but varies in {named(varying)}."
        )
    if len(short := np.flatnonzero((values > 1) & (values < counts))):
        raise DataError(
            f"fpc={name!r} is fewer than the units that were drawn in {named(short)}. It counts "
            "the population's PSUs, or its people if there is no cluster=."
        )
    return np.where(values > 1, counts / np.maximum(values, 1), values)


def units_of(data: pd.DataFrame, sampling: Sampling, in_design: Mask, used: Mask) -> Units:
    """Those of the rows ``in_design``, for the rows ``used``."""
    stratum = np.zeros(len(data), dtype=np.intp)
    names: tuple[str, ...] = ("all",)
    if sampling.strata:
        stratum, names = _strata(data[sampling.strata])
    if not sampling.raking and not np.array_equal(in_design, used):
        # As in Stata, a stratum with no member of the subpopulation is no part of the design.
        in_design = in_design & np.isin(stratum, stratum[used])
    clusters = [_cluster_codes(data[name]) for name in sampling.clusters]
    drawn = slice(None) if in_design.all() else in_design
    if clusters:
        # Unit numbers often start again in each stratum, so a unit is the pair.
        span = int(clusters[0].max()) + 1
        pair = stratum[drawn] * span
        pair += clusters[0][drawn]
        unit, pairs = pd.factorize(pair, size_hint=_FEW_UNITS)
        units = Units(unit, pairs // span, names)
    else:
        units = Units(np.arange(np.count_nonzero(in_design)), stratum[drawn], names)

    if len(clusters) == 2:
        units = replace(units, crossed=pd.factorize(clusters[1][used])[0])
    if sampling.fpc:
        units = replace(units, fraction=_fractions(data[sampling.fpc][in_design], units))
    if (raking := sampling.raking) and not sampling.replication:  # Replicates are raked themselves.
        regression = RakingRegression.of(
            raking,
            data[raking.cells].to_numpy(np.intp)[in_design],
            raked=read_weights(data, sampling.weights)[in_design],
            unit=units.of_row,
            used=used[in_design],
        )
        units = replace(units, raking=regression)
    return units if used.all() else replace(units, of_row=units.of_row[used[in_design]])
