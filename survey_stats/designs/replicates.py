"""Replicate weights: what a file's columns mean, and the variance that they give.

Every method's variance is Σ c_r (θ_r − θ̄)² over the replicates r, with its own multipliers c.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError, OptionError, listing
from survey_stats.core.options import option

_TITLES = {
    "brr": "balanced repeated replication",
    "jackknife": "jackknife",
    "sdr": "successive differences",
    "bootstrap": "bootstrap",
}
_BITS = 30
"""Replicates whose signs fit in an integer, beside the number of a unit."""
_ROWS_TO_CHECK = 20_000


@dataclass(frozen=True, kw_only=True)
class ReplicateOptions:
    """How a file's replicate weights are declared."""

    replicates: str | list[str] | None = option(
        None, 'The columns of replicate weights: a pattern such as "brr_*", or a list.'
    )
    method: Literal["brr", "jackknife", "sdr", "bootstrap"] | None = option(
        None, 'How they were made: "brr", "jackknife", "sdr" or "bootstrap".'
    )
    fay: float | None = option(None, "Fay's coefficient, for BRR.")
    multiplier: float | list[float] | None = option(
        None, "What each replicate's squared deviation is multiplied by, if not the method's own."
    )
    mse: bool | None = option(
        None,
        "Measure deviations from the full-sample estimate, not the replicates' mean. It is the "
        'default for "sdr" alone.',
    )
    df: float | None = option(None, "The degrees of freedom of t; infinity gives z.")
    factors: bool | None = option(
        None, "The columns hold factors to multiply the weights by, and are not weights themselves."
    )


@dataclass(frozen=True, kw_only=True)
class Replication:
    """Declared replicate weights, with every default settled."""

    columns: Sequence[str]
    method: str
    fay: float
    multipliers: Sequence[float]
    strata: Sequence[int]
    """Each replicate's, around whose mean it deviates. Only a jackknife has several."""
    mse: bool
    df: int | None
    are_factors: bool

    @property
    def description(self) -> str:
        title = _TITLES[self.method]
        if self.fay:
            title += f" with Fay's coefficient {self.fay:g}"
        if (strata := len(set(self.strata))) > 1:
            title += f" in {strata:,} strata"
        reference = "z" if self.df is None else f"t on {self.df} df"
        return f"replicate weights ({title}, {len(self.columns):,} replicates, {reference})"

    def factors(self, data: pd.DataFrame, weights: Floats) -> Floats:
        """What each replicate multiplies each row's weight by, replicates by rows."""
        columns = _read(data, self.columns)
        return _factors(columns, weights, self.are_factors)

    def deviations(self, changes: Floats) -> Floats:
        """From each replicate's estimates less the full sample's, a root of their covariance."""
        if not self.mse:
            same = np.equal.outer(self.strata, self.strata)
            has_others = same.sum(axis=1, keepdims=True) > 1
            changes = changes - has_others * (same / same.sum(axis=1, keepdims=True)) @ changes
        return np.asarray(changes * np.sqrt(self.multipliers)[:, None])

    def implied_units(self, factors: Floats) -> Ints:
        """Rows that rise and fall together, as those of one PSU do. Files seldom name them."""
        if self.method == "jackknife":
            is_ever_dropped = factors.min(axis=0) < 0.25
            raised_in = len(factors) + factors.argmax(axis=0)
            return pd.factorize(np.where(is_ever_dropped, factors.argmin(axis=0), raised_in))[0]
        # Each limit lies between the method's two lowest factors, which raking blurs.
        is_lowered = factors < {"brr": 1, "sdr": 0.65, "bootstrap": 0.25}[self.method]
        units = np.zeros(factors.shape[1], np.intp)
        for start in range(0, len(factors), _BITS):
            for row in is_lowered[start : start + _BITS]:
                units += units
                units += row
            units = pd.factorize(units, sort=True)[0]
        return units


def _read(data: pd.DataFrame, names: Sequence[str]) -> list[Floats]:
    """Each replicate's column, which is not copied if it is in double precision."""
    limits.STORED.check(len(names) * len(data), "These replicate weights")
    found = []
    for name in names:
        column = frames.column(data, name)
        if not frames.is_numeric(column):
            raise DataError(f"The replicate weights in {name!r} must be numbers.")
        found.append(frames.as_floats(column))
        if bad := len(data) - np.count_nonzero(np.isfinite(found[-1])):
            raise DataError(
                f"The replicate weights in {name!r} are missing in {bad:,} rows that have a "
                "weight. Were they merged in from another file, for only some respondents?"
            )
    return found


def _factors(columns: Sequence[Floats], weights: Floats, are_factors: bool) -> Floats:
    if are_factors:
        return np.array(columns)
    found = np.empty((len(columns), len(weights)))
    for row, column in zip(found, columns, strict=True):
        np.divide(column, weights, out=row)
    return found


def _in_natural_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _columns(data: pd.DataFrame, given: str | Sequence[str], reserved: Sequence[str]) -> list[str]:
    """A pattern may match the full-sample weight too, as PWGTP* does. That one is left out."""
    skipped = {name.casefold() for name in reserved}
    available = [x for x in data.columns if isinstance(x, str) and x.casefold() not in skipped]
    found = []
    for pattern in listed(given):
        if exact := frames.spelling(pattern, available):
            found.append(str(exact))
        elif matches := [x for x in available if fnmatchcase(x.casefold(), pattern.casefold())]:
            found += sorted(matches, key=_in_natural_order)
        else:
            raise DataError(
                f"No column of replicate weights matches {pattern!r}. Name them all with a "
                f"pattern, such as {pattern.rstrip('*0123456789') + '*'!r}, or with a list."
            )
    if len(set(found)) < len(found):
        raise OptionError("replicates= names some column twice.")
    if len(found) < 2:
        raise OptionError('replicates= names one column. Give a pattern, such as "brr_*".')
    limits.REFITS.check(len(found), "These replicate weights")
    return found


def _check_options(given: ReplicateOptions) -> None:
    if given.method is None:
        raise OptionError(
            'Say how the replicate weights were made: method="brr", "jackknife", "sdr" or '
            '"bootstrap". The survey\'s documentation gives it; the ACS, the CPS and the '
            'Household Pulse Survey use "sdr".'
        )
    if given.fay is not None and given.method != "brr":
        raise OptionError('fay= is for method="brr".')
    if given.fay is not None and not (isinstance(given.fay, int | float) and 0 <= given.fay < 1):
        raise OptionError(f"fay= must be a number from 0 up to 1, not {given.fay!r}.")
    if given.df is not None and not (isinstance(given.df, int | float) and given.df >= 1):
        raise OptionError(f"df= must be a number of at least 1, not {given.df!r}.")


def _check_scale(
    columns: Sequence[Floats], weights: Floats, names: Sequence[str], are_factors: bool
) -> None:
    """Over the replicates, a row's weight averages its full-sample weight."""
    means, totals = np.zeros(len(weights)), np.empty(len(columns))
    for r, column in enumerate(columns):
        means += column
        totals[r] = column @ weights if are_factors else column.sum()
    means /= len(columns)
    totals /= weights.sum()
    as_weights, as_factors = (np.median(np.abs(x - 1)) for x in (means / weights, means))
    if are_factors and as_weights < as_factors / 2:
        raise DataError("These replicate columns are weights already. Leave factors= out.")
    if not are_factors and as_factors < as_weights / 2 and abs(means.mean() - 1) < 0.1:
        raise DataError(
            "These replicate columns average 1 whatever a row's weight is, so they seem to be "
            "factors to multiply the weights by. If so, pass factors=True."
        )
    if not 0.8 < (typical := np.median(totals)) < 1.25:
        raise DataError(
            f"The replicate weights add up to {typical:.3g} times the full-sample weights. Do "
            "they belong to another weight, such as the household's, or have implied decimals?"
        )
    if strays := [name for name, x in zip(names, totals, strict=True) if not 0.05 < x < 5]:
        raise DataError(f"{listing(strays)} cannot be among the replicate weights, by their sums.")


def _check_full_sample_copy(factors: Floats, names: Sequence[str]) -> None:
    for name, own in zip(names, factors, strict=True):
        if re.search(r"(?<!\d)0+$", name) and np.allclose(own, 1, rtol=1e-3):
            raise DataError(
                f"{name!r} is the full-sample weight, and no replicate. Leave it out, with a "
                f"pattern such as {name.rstrip('0') + '[1-9]*'!r}, or give it as weights=."
            )


def _jackknife_strata(factors: Floats) -> Ints:
    """The replicates of a stratum change its rows, and no others."""
    changed = np.abs(factors - 1) > 1e-3
    sizes = changed.sum(axis=1)
    shared = changed.astype(np.float32) @ changed.T.astype(np.float32)
    is_same = shared > 0.9 * np.maximum.outer(sizes, sizes)
    if np.any(shared[~is_same]):  # Weights that were adjusted again change everywhere.
        return np.zeros(len(factors), dtype=np.intp)
    return pd.factorize((is_same | np.eye(len(factors), dtype=bool)).argmax(axis=1))[0]


def _multipliers(given: ReplicateOptions, strata: Ints) -> Floats:
    count = len(strata)
    if given.multiplier is not None:
        values = np.atleast_1d(given.multiplier)
        if values.dtype.kind not in "if" or len(values) not in (1, count) or not all(values >= 0):
            raise OptionError(
                f"multiplier= takes a positive number, or one for each of the {count} replicates."
            )
        return np.broadcast_to(values.astype(float), count)
    if given.method == "jackknife":
        sizes = np.bincount(strata)[strata]
        return np.where(sizes > 1, (sizes - 1) / sizes, 1)  # A paired jackknife has one each.
    shares = {"brr": 1 / (1 - (given.fay or 0)) ** 2, "sdr": 4, "bootstrap": 1}
    return np.full(count, shares[str(given.method)] / count)


def _check_spread(factors: Floats, multipliers: Floats, method: str) -> None:
    """Under any method, Σ c (factor − 1)² is about one for each row. A wrong method shows here."""
    squares = factors - 1
    squares *= squares
    spread = float(np.median(multipliers @ squares))
    if 0.6 < spread < 1.6:
        return
    needed = float(np.mean(multipliers)) / max(spread, 1e-12)
    hint = "the method"
    if method == "brr":
        fay = 1 - np.sqrt(np.median(squares.mean(axis=0)))
        hint = f"the method and Fay's coefficient, which looks like {max(fay, 0):.1f},"
    raise DataError(
        f"As declared, these replicate weights would give {spread:.2g} times the variance that "
        f"they should. Check {hint} in the survey's documentation, or give its multiplier=, "
        f"which looks like {needed:.2g} for each replicate, and its df=."
    )


def _degrees_of_freedom(given: ReplicateOptions, factors: Floats, strata: Ints) -> int | None:
    if given.df is not None:
        return None if math.isinf(given.df) else int(given.df)
    if given.method == "bootstrap":  # However many there are, they only reshuffle the PSUs.
        changes = factors - 1
        sizes = np.linalg.eigvalsh(changes @ changes.T)
        return int(min(np.sum(sizes > 1e-6 * sizes.max()), len(factors) - 1))
    return int(np.maximum(np.bincount(strata) - 1, 1).sum())


def declared(
    given: ReplicateOptions, data: pd.DataFrame, weights: Floats, reserved: Sequence[str]
) -> Replication:
    """Check the declaration against the rows that have a weight, and settle its defaults."""
    _check_options(given)
    method, are_factors = str(given.method), bool(given.factors)
    names = _columns(data, given.replicates or [], reserved)
    is_zero = weights == 0
    may_clash = is_zero.any() and not are_factors
    if may_clash and (data.loc[is_zero, names].fillna(0) != 0).any(axis=None):
        raise DataError(
            "Some rows have replicate weights but a full-sample weight of zero. Do the replicates "
            "belong to another weight? If not, drop those rows."
        )
    used = weights > 0
    columns, weights = _read(data if used.all() else data.loc[used, names], names), weights[used]
    _check_scale(columns, weights, names, are_factors)
    if len(weights) > _ROWS_TO_CHECK and method != "jackknife":
        rows = np.linspace(0, len(weights) - 1, _ROWS_TO_CHECK).astype(int)
        columns, weights = [column.take(rows) for column in columns], weights[rows]
    factors = _factors(columns, weights, are_factors)
    _check_full_sample_copy(factors, names)
    strata = _jackknife_strata(factors) if method == "jackknife" else np.zeros(len(names), np.intp)
    multipliers = _multipliers(given, strata)
    if given.multiplier is None:
        _check_spread(factors, multipliers, method)
    return Replication(
        columns=names,
        method=method,
        fay=float(given.fay or 0),
        multipliers=multipliers.tolist(),
        strata=strata.tolist(),
        mse=method == "sdr" if given.mse is None else bool(given.mse),
        df=_degrees_of_freedom(given, factors, strata),
        are_factors=are_factors,
    )
